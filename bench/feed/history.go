package main

import (
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/tamisdb/tamis"
)

func printCatchingUp(w io.Writer, c config) error {
	fmt.Fprintf(w, "Catching up on %d entries of kept history, after a restart, with a warm page cache. Badger's Subscribe has no history.\n\n", c.historyEntries)
	fmt.Fprint(w, "| Written as | Entries a second |\n| --- | ---: |\n")
	rates, err := turnAbout(c, commitSizes, func(size commitSize, dir string) (float64, error) {
		return measureCatchingUp(c, dir, size)
	})
	if err != nil {
		return err
	}
	for i, size := range commitSizes {
		fmt.Fprintf(w, "| %s | %.0f |\n", size, median(rates[i]))
	}
	return nil
}

var historyOptions = tamis.Options{Durability: tamis.Written, KeepChangesBytes: keptBytes}

func measureCatchingUp(c config, dir string, size commitSize) (_ float64, err error) {
	written, err := writeHistory(dir, uint64(c.historyEntries), size)
	if err != nil {
		return 0, err
	}
	st, err := openTamisWith(dir, &historyOptions)
	if err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, st.close()) }()
	st.from = tamis.Position{}

	start := time.Now()
	l := listen(st, nil)
	defer l.stop()
	if err := l.awaitEnd(written); err != nil {
		return 0, err
	}
	return float64(written.entries) / l.endedAt.Sub(start).Seconds(), nil
}

// writeHistory makes a store whose history ends with lastMark, and is all in flushed logs.
func writeHistory(dir string, entries uint64, size commitSize) (_ tally, err error) {
	st, err := openTamisWith(dir, &historyOptions)
	if err != nil {
		return tally{}, err
	}
	defer func() { err = errors.Join(err, st.close()) }()
	w := newWriter(st, newKeys, size)
	for w.written.entries < entries {
		if err := w.commit(); err != nil {
			return tally{}, err
		}
	}
	if err := putMark(st, lastMark); err != nil {
		return tally{}, err
	}
	return w.written, st.writer.Flush()
}
