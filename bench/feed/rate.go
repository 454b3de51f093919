package main

import (
	"errors"
	"fmt"
	"io"
	"time"
)

func printRates(w io.Writer, c config) error {
	fmt.Fprint(w, "Entries a second that reach one listener, while one writer writes flat out. Unsynced is Tamis's `Written`.\n")
	fmt.Fprint(w, "Tamis delivers only what is synced, in every row. Unsynced, Badger delivers what a power cut can take back.\n\n")
	fmt.Fprint(w, "| Writes | Commits | Tamis | Badger | Tamis / Badger |\n| --- | --- | ---: | ---: | ---: |\n")
	for _, p := range promises {
		for _, size := range commitSizes {
			rates, err := turnAbout(c, []subject{tamisSubject, badgerSubject}, func(s subject, dir string) (float64, error) {
				return measureRate(c, s, dir, p, size)
			})
			if err != nil {
				return err
			}
			ours, theirs := median(rates[0]), median(rates[1])
			fmt.Fprintf(w, "| %s | %s | %.0f | %.0f | %.2f |\n", p.title, size, ours, theirs, ours/theirs)
		}
	}
	return nil
}

// measureRate times from the first write to the last delivery.
func measureRate(c config, s subject, dir string, p promise, size commitSize) (_ float64, err error) {
	st, err := s.open(dir, p.synced)
	if err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, st.close()) }()
	w := newWriter(st, newKeys, size)
	var start time.Time
	end, err := whileListening(w, nil, func() error {
		start = time.Now()
		return w.flatOut(c.duration)
	})
	if err != nil {
		return 0, err
	}
	return float64(w.written.entries) / end.Sub(start).Seconds(), nil
}
