package worker

// StandingBy says whether the worker is waiting for the workers of an older release to stop.
// It counts as ready meanwhile, but WaitReady does not return until it serves.
func (w *Worker) StandingBy() bool { return w.service.StandingBy() }
