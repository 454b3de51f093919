// Command bench measures Tamis beside Pebble, goleveldb, Badger and bbolt, and
// prints the medians and ratios as Markdown.
//
//	go run .                                   # the main suite
//	go run . -suites ycsb,shapes -save run.json
//	go run . -suites huge,cold,churn -rounds 1 # 100 million keys, also on a cold disk; then 24 million overwrites
//	go run . -suites values -rounds 1          # values of 4 KiB, 16 KiB and 1 MiB
//	go run . -print run.json
//	go run . -engines tamis -rows get-absent -rounds 1 -cpuprofile cpu.out
//
// The tag rocksdb adds RocksDB 11, through cgo. With its files under $ROCKSDB:
//
//	CGO_CFLAGS="-O2 -I$ROCKSDB/include" \
//	CGO_LDFLAGS="-L$ROCKSDB/lib -Wl,-rpath,$ROCKSDB/lib" go run -tags rocksdb .
//
// Each store is filled, settled, closed, reopened, warmed and settled again, in
// a process of its own. Every result is checked, and in the suites huge and
// churn a sample of the keys. A lookup copies its value; a scan looks at keys
// and values where they lie. The rows for file reads, bytes written and
// resident memory need Linux.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/tamisdb/tamis/bench/internal/results"
)

func main() {
	var err error
	if encoded := os.Getenv(jobVariable); encoded != "" {
		err = serveJob(encoded, os.Stdout)
	} else {
		ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
		err = run(ctx, os.Args[1:], os.Stdout, os.Stderr)
		stop()
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

// A request holds the flags.
type request struct {
	settings
	suites, rows, engines []string
	rounds                int
	dir, save, print      string
	list                  bool
}

func parseFlags(args []string) (request, error) {
	var o request
	flags := flag.NewFlagSet("bench", flag.ExitOnError)
	list := func(target *[]string, name, usage string) {
		flags.Func(name, usage, func(value string) error {
			*target = append(*target, strings.Split(value, ",")...)
			return nil
		})
	}
	list(&o.suites, "suites", "a `list` of "+strings.Join(suiteNames, ",")+", or all (default main)")
	list(&o.rows, "rows", "only this `list` of rows, from any suite unless -suites is given; * is a wildcard")
	list(&o.engines, "engines", "a `list` of engines (default all, but for huge, cold and churn only Tamis, Pebble and RocksDB, for values those and Badger, and for encryption Tamis and Badger)")
	flags.BoolVar(&o.list, "list", false, "print the names of the engines and rows")
	flags.Uint64Var(&o.Keys, "keys", 2_000_000, "keys in the main store; the others are sized in proportion")
	flags.Int64Var(&o.CacheMiB, "cache", 512, "block cache, in `MiB`")
	flags.Int64Var(&o.MemtableMiB, "memtable", 64, "memtable, in `MiB`")
	flags.DurationVar(&o.Duration, "duration", 500*time.Millisecond, "how long each row but a fill is timed")
	flags.IntVar(&o.rounds, "rounds", 3, "rounds to take the median of")
	flags.StringVar(&o.dir, "dir", os.TempDir(), "the `directory` in which the stores are made and removed")
	flags.StringVar(&o.save, "save", "", "keep the raw results in this JSON `file`")
	flags.StringVar(&o.print, "print", "", "print the tables of this JSON `file`, and measure nothing")
	flags.StringVar(&o.CPUProfile, "cpuprofile", "", "write the profile of one engine's one row to this `file`")
	if err := flags.Parse(args); err != nil {
		return o, err
	}
	switch {
	case flags.NArg() > 0:
		return o, fmt.Errorf("unexpected argument %q", flags.Arg(0))
	case o.Keys < 1 || o.CacheMiB < 1 || o.MemtableMiB < 1 || o.Duration <= 0 || o.rounds < 1:
		return o, errors.New("-keys, -cache, -memtable, -duration and -rounds must be above 0")
	}
	return o, nil
}

func run(ctx context.Context, args []string, stdout, stderr io.Writer) error {
	o, err := parseFlags(args)
	if err != nil {
		return err
	}
	if o.list {
		return listNames(stdout)
	}
	var measured *results.Run
	if o.print != "" {
		measured, err = results.Load(o.print)
	} else {
		measured, err = measure(ctx, o, stderr)
	}
	if err != nil {
		return err
	}
	_, err = io.WriteString(stdout, measured.Markdown())
	return err
}

func listNames(w io.Writer) error {
	var out strings.Builder
	out.WriteString("engines:")
	for _, e := range engines() {
		out.WriteString(" " + e.Name)
	}
	for _, suite := range suiteNames {
		fmt.Fprintf(&out, "\nsuite %s:", suite)
		for _, s := range scenarios() {
			for _, f := range s.suites[suite] {
				out.WriteString(" " + s.rowID(f))
			}
		}
	}
	_, err := fmt.Fprintln(w, out.String())
	return err
}
