package mirror

import "log/slog"

// Problems logs what is wrong with one reading of a cloud after another. A problem that lasts is logged once.
type Problems struct {
	Log  *slog.Logger
	last map[string]bool
}

// Report takes all the problems of a reading.
func (p *Problems) Report(problems []string) {
	now := map[string]bool{}
	for _, problem := range problems {
		if !p.last[problem] && !now[problem] {
			p.Log.Warn("reading the cloud", "problem", problem)
		}
		now[problem] = true
	}
	p.last = now
}
