package main

import (
	"errors"
	"fmt"
	"io"
	"time"
)

type lag struct{ median, p99 time.Duration }

func printLags(w io.Writer, c config) error {
	fmt.Fprintf(w, "Lag from a put's return to its delivery, with a put every %v at most. A delivery before the return counts as 0.\n", c.pace)
	fmt.Fprint(w, "Unsynced, Tamis's lag includes a sync, and Badger's does not.\n\n")
	fmt.Fprint(w, "| Writes | Listener | Median, µs | p99, µs |\n| --- | --- | ---: | ---: |\n")
	subjects := []subject{tamisSubject, badgerSubject, readOnlySubject}
	for _, p := range promises {
		lags, err := turnAbout(c, subjects, func(s subject, dir string) (lag, error) { return measureLag(c, s, dir, p) })
		if err != nil {
			return err
		}
		for i, s := range subjects {
			usual := medianOf(lags[i], func(l lag) time.Duration { return l.median })
			rare := medianOf(lags[i], func(l lag) time.Duration { return l.p99 })
			fmt.Fprintf(w, "| %s | %s | %d | %d |\n", p.title, s, usual.Microseconds(), rare.Microseconds())
		}
	}
	return nil
}

// measureLag pairs returns with deliveries by their order, which both stores keep between commits.
func measureLag(c config, s subject, dir string, p promise) (_ lag, err error) {
	st, err := s.open(dir, p.synced)
	if err != nil {
		return lag{}, err
	}
	defer func() { err = errors.Join(err, st.close()) }()

	puts := max(int(c.duration/c.pace), 1)
	delivered := make([]time.Time, 0, puts)
	noteDelivery := func() { delivered = append(delivered, time.Now()) }
	var returned []time.Time
	w := newWriter(st, newKeys, 1)
	_, err = whileListening(w, noteDelivery, func() (err error) {
		returned, err = w.paced(puts, c.pace)
		return err
	})
	if err != nil {
		return lag{}, err
	}

	lags := make([]time.Duration, puts)
	for i := range lags {
		lags[i] = max(delivered[i].Sub(returned[i]), 0)
	}
	return lag{median(lags), percentile(lags, 99)}, nil
}
