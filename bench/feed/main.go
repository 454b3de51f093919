// Command feed measures the change feed beside Badger's Subscribe, and what history,
// a listener and a continuous archive cost a busy writer, turn about.
//
//	go run ./feed
package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"strings"
	"time"
)

type config struct {
	dir    string
	tables string
	rounds int

	duration       time.Duration
	pace           time.Duration
	historyEntries int

	warmUp, busy  time.Duration
	keys, fewKeys int
}

var tables = map[string]func(io.Writer, config) error{
	"rate":    printRates,
	"lag":     printLags,
	"history": printCatchingUp,
	"cost":    printCosts,
}

const allTables = "rate,lag,history,cost"

func main() {
	var c config
	flag.StringVar(&c.dir, "dir", os.TempDir(), "directory on the disk to measure")
	flag.StringVar(&c.tables, "tables", allTables, "tables to print")
	flag.IntVar(&c.rounds, "rounds", 3, "timings behind each median")
	flag.DurationVar(&c.duration, "duration", 750*time.Millisecond, "length of one timing of a rate or a lag")
	flag.DurationVar(&c.pace, "pace", time.Millisecond, "time between puts in a timing of a lag")
	flag.IntVar(&c.historyEntries, "history", 500_000, "entries of history to catch up on")
	flag.DurationVar(&c.warmUp, "warmup", time.Second, "writing before each timing of a cost; at least the archive's interval, a second")
	flag.DurationVar(&c.busy, "busy", 2*time.Second, "length of one timing of a cost; best in whole seconds")
	flag.IntVar(&c.keys, "keys", 1_000_000, "keys that the busy writer overwrites")
	flag.IntVar(&c.fewKeys, "fewkeys", 10_000, "the same, in the rows where flushes and compactions are light")
	flag.Parse()
	if err := run(os.Stdout, c); err != nil {
		fmt.Fprintln(os.Stderr, "feed:", err)
		os.Exit(2)
	}
}

func run(w io.Writer, c config) error {
	if min(c.rounds, c.historyEntries, c.keys, c.fewKeys) < 1 || min(c.duration, c.pace, c.warmUp, c.busy) <= 0 {
		return errors.New("every count and time must be above 0")
	}
	names := strings.Split(c.tables, ",")
	for _, name := range names {
		if tables[name] == nil {
			return fmt.Errorf("-tables has %q, which is not among %s", name, allTables)
		}
	}
	for _, name := range names {
		if err := tables[name](w, c); err != nil {
			return fmt.Errorf("the table %s: %w", name, err)
		}
		fmt.Fprintln(w)
	}
	return nil
}
