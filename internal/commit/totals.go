package commit

// Totals is what has gone through the pipeline, and what is in it now.
type Totals struct {
	UserBytes int64 // keys and values
	LogBytes  int64
	LogSyncs  uint64
	// LiveLogBytes is the length of the logs that are not flushed yet.
	LiveLogBytes int64
	// ActiveBytes is the active layer's Size.
	ActiveBytes int64
	// ActiveLogBytes is the length of the active log, with what is still buffered.
	ActiveLogBytes int64
	// DeadFrom is the time, in Unix nanoseconds, from which the active layer holds
	// something dead: 0 for already, and math.MaxInt64 for never.
	DeadFrom         int64
	ReservationWaits Waits
}

// Totals returns the counts so far. It does not wait for a writer that is held up.
func (p *Pipeline) Totals() Totals {
	p.mu.Lock()
	log, active, userBytes, waits := p.log, p.active, p.userBytes, p.reservations.waits
	p.mu.Unlock()

	totals := log.totals()
	totals.UserBytes, totals.ActiveBytes, totals.DeadFrom = userBytes, active.Size(), active.deadFrom
	totals.ReservationWaits = waits
	if active.Table == nil {
		totals.ActiveLogBytes, totals.DeadFrom = 0, never
	}
	return totals
}

// totals returns the fields that are about logs.
func (l *logWriter) totals() Totals {
	l.mu.Lock()
	defer l.mu.Unlock()
	return Totals{
		LogBytes:       l.counts.bytes,
		LogSyncs:       l.counts.syncs,
		LiveLogBytes:   l.files.current.length() + l.files.previous.length(),
		ActiveLogBytes: l.files.current.length() + int64(l.round.recordBytes+len(l.buffer.record)),
	}
}
