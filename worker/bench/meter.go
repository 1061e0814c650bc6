package bench

import (
	"math"
	"slices"
	"time"
)

// meter bounds one phase of a run in count and time, and measures it.
type meter struct {
	progress Progress
	most     int
	longest  time.Duration

	began                      time.Time
	sent, refused, unavailable int
	milliseconds               []float32
}

const meterSteps = 1000

func newMeter(progress Progress, phase string, most int, longest time.Duration) *meter {
	progress.Begin(phase, meterSteps)
	return &meter{progress: progress, most: most, longest: longest, began: time.Now()}
}

// over says whether the phase has reached a bound, and shows how near it is.
func (m *meter) over() bool {
	done := max(float64(m.sent)/float64(m.most), float64(time.Since(m.began))/float64(m.longest))
	if done < 1 {
		m.progress.Set(int(done * meterSteps))
	}
	return done >= 1
}

func (m *meter) succeeded(took time.Duration) {
	m.milliseconds = append(m.milliseconds, float32(took.Microseconds())/1000)
}

// Figures describe a phase. The rate and the latencies are of the requests that succeeded.
type Figures struct {
	StartedAt   time.Time `json:"started_at"`
	Seconds     float64   `json:"seconds"`
	Succeeded   int       `json:"succeeded"`
	Refused     int       `json:"refused"`
	Unavailable int       `json:"unavailable"`
	PerSecond   float64   `json:"per_second"`
	P50MS       float32   `json:"p50_ms"`
	P90MS       float32   `json:"p90_ms"`
	P99MS       float32   `json:"p99_ms"`
	P999MS      float32   `json:"p999_ms"`
	MaxMS       float32   `json:"max_ms"`
}

func (m *meter) finish() *Figures {
	seconds, count := time.Since(m.began).Seconds(), len(m.milliseconds)
	slices.Sort(m.milliseconds)
	rank := func(perMille int) float32 {
		if count == 0 {
			return 0
		}
		return m.milliseconds[(count*perMille+999)/1000-1]
	}
	return &Figures{
		StartedAt: m.began.UTC(), Seconds: seconds, Succeeded: count, Refused: m.refused, Unavailable: m.unavailable,
		PerSecond: math.Round(float64(count) / seconds),
		P50MS:     rank(500), P90MS: rank(900), P99MS: rank(990), P999MS: rank(999), MaxMS: rank(1000),
	}
}
