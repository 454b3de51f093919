package measure

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/tamisdb/tamis"
	"github.com/tamisdb/tamis/cmd/kvctl/internal/cmdline"
	"github.com/tamisdb/tamis/cmd/kvctl/internal/console"
	"github.com/tamisdb/tamis/cmd/kvctl/internal/escape"
	"github.com/tamisdb/tamis/cmd/kvctl/internal/render"
	"github.com/tamisdb/tamis/internal/readamp"
	"github.com/tamisdb/tamis/internal/workload"
)

// A pass of the demo has demoLookups, or fewer for a text of few lines or of very long ones.
const (
	demoLookups   = 100_000
	demoPassBytes = 64 << 20
)

// NewDemo returns the command demo.
func NewDemo(con *console.Console) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "demo [SOURCE]",
		Short: "Load real text into a new store, and show what its filters save",
		Long: `Load real text into a new store, and show what its filters save.

SOURCE is a text file, or a folder of them; by default, the source of Go's
standard library. Each line is stored under an ID of its own. The memtable and
the cache are small, so that the store has the levels and the cache misses of a
much larger one. It is built in a temporary folder, and removed afterwards.`,
		Example: `  kvctl demo
  kvctl demo /usr/share/dict/words`,
		Args: cmdline.ArgsOfUse,
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		var source *textSource
		if len(args) > 0 {
			source, err = userSource(cmd.Context(), args[0])
		} else {
			source, err = goSource(cmd.Context())
		}
		if err != nil {
			return err
		}
		return runDemo(cmd.Context(), con, source)
	}
	return cmd
}

func runDemo(ctx context.Context, con *console.Console, source *textSource) (err error) {
	dir, err := os.MkdirTemp("", "tamis-demo-")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()

	if source.skipped > 0 {
		con.Notef("Left out %s with no text.", render.Counted(source.skipped, "file"))
	}
	start := time.Now()
	loading := con.StartProgress("Loading "+escape.Harmless(source.name), source.bytes, render.Bytes)
	lines, err := loadLines(ctx, dir, con.Keyring, source, loading)
	if loading.Stop(); err != nil {
		return err
	}
	if lines == 0 {
		return fmt.Errorf("%s has no lines to load", source.name)
	}

	con.Printf("Stored %s (%s) of %s in %s, a key for each.\n\n", render.Counted(lines, "line"), render.Bytes(source.bytes), escape.Harmless(source.name), render.Since(start))

	bars := stageBars{con: con}
	lookups := min(demoLookups, 100*lines, demoPassBytes/(source.bytes/lines+1)+1)
	points, err := readamp.Benchmark{Dir: dir, Keyring: con.Keyring, Lookups: int(lookups), Progress: bars.report}.Run(ctx, readamp.SweepNone)
	if bars.stop(); err != nil {
		return err
	}
	if err := readamp.Verify(points, lines); err != nil {
		return err
	}
	if printDemo(con, points); points[0].Runs < 2 {
		con.Notef("This is too little text to fill several levels. With more, filters would save more.")
	}
	return nil
}

// loadLines makes a store in dir. Its keys are scattered, as random IDs are, so
// that levels overlap whatever the order of the text.
func loadLines(ctx context.Context, dir string, keys *tamis.Keyring, source *textSource, read io.Writer) (lines int64, err error) {
	// A line of source code takes about as much again for its key and its entry.
	w, err := readamp.NewWriter(dir, keys, readamp.MemtableFor(2*source.bytes), tamis.FilterOptions{})
	if err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, w.Close()) }()
	var ids workload.Shape
	var key []byte
	for _, path := range source.paths {
		file, err := os.Open(path)
		if err != nil {
			return 0, err
		}
		err = eachLine(io.TeeReader(file, read), func(line []byte) error {
			key = ids.AppendKey(key[:0], uint64(lines))
			lines++
			return w.Put(ctx, key, line)
		})
		if file.Close(); err != nil {
			return 0, cmp.Or(context.Cause(ctx), fmt.Errorf("%s: %w", path, err))
		}
	}
	return lines, w.Settle(ctx)
}

func printDemo(con *console.Console, points []readamp.Point) {
	without, with := &points[0], &points[1]
	printLevelFilters(con, with)
	con.Printf("\n%s of each kind, in %s of memory. A read is one block of data.\n\n", render.Counted(with.Lookups, "lookup"), render.Bytes(with.MemoryBytes))
	printComparison(con, points, []figure{filtersAsked, readsSaved, readsMade, fromCache, fromFiles, meanTime})

	con.Printf("\n")
	row := func(name string, s console.Style, p *readamp.Point) []string {
		share := float64(p.Blocks()) / float64(without.Blocks())
		return []string{name, render.Count(p.Blocks()), con.Paint(s, render.Bar(share, 40))}
	}
	con.PrintTable("lrl", []string{"All the absent keys", "Reads"}, [][]string{
		row("no filters", console.Yellow, without),
		row(render.Bytes(with.FilterBytes)+" of filters", console.Green, with),
	})
}
