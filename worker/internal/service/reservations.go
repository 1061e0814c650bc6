package service

import "time"

const (
	// tendInterval is how often reservations are looked after while nothing is known to have stirred them.
	tendInterval = time.Second
	// tendShare keeps that work to one part in so many of the loop's time, however large the fleet.
	tendShare = 50
)

// tending is when the reservations were last looked after.
type tending struct {
	at   time.Time
	took time.Duration
	// stirs is the map's ReservationStirs at that time.
	stirs uint64
}

// tendReservations runs in the loop.
func (ss *session) tendReservations(now time.Time) {
	last := &ss.watch.tending
	stirs, exist := ss.core.ReservationStirs()
	waited := now.Sub(last.at)
	if !exist || waited < tendShare*last.took || waited < tendInterval && stirs == last.stirs {
		return
	}
	began := time.Now()
	ss.core.TendReservations(now.Add(taskPatience))
	// A busy machine must not put off the next round for long, since a slot may be stranded meanwhile.
	*last = tending{at: now, took: min(time.Since(began), time.Second/5), stirs: stirs}
}
