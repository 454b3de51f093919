package inside

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"iter"

	"github.com/spf13/cobra"

	"github.com/tamisdb/tamis"
	"github.com/tamisdb/tamis/cmd/kvctl/internal/cmdline"
	"github.com/tamisdb/tamis/cmd/kvctl/internal/console"
	"github.com/tamisdb/tamis/cmd/kvctl/internal/escape"
	"github.com/tamisdb/tamis/cmd/kvctl/internal/exit"
	"github.com/tamisdb/tamis/cmd/kvctl/internal/render"
	"github.com/tamisdb/tamis/cmd/kvctl/internal/store"
)

// DiffReport is the shape of diff's JSON, which is written piece by piece.
type DiffReport struct {
	Differences []diffLine `json:"differences"`
}

type diffLine struct {
	Kind differenceKind `json:"kind"`
	store.Place
}

// NewDiff returns the command diff.
func NewDiff(con *console.Console) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "diff DIR DIR",
		Short: "List the keys that differ between two stores",
		Long: `List the keys that differ between two stores, in buckets too. A line has one of
these words, the key, and the buckets that the key is in, with tabs between:

  first   only the first store has the key
  second  only the second store has it
  value   the values differ
  expiry  the values are the same, but expire at different times

--bucket covers the buckets inside, unless a range is given too. For encrypted
stores, put the keys of both in the secret file.

The exit status is 0 if no key differs, 1 if some do, and 2 or 3 after an error.`,
		Example: `  kvctl checkpoint store copy && kvctl diff store copy
  kvctl diff store copy --prefix user:
  kvctl diff store copy --bucket tenants --json`,
		Args: cmdline.ArgsOfUse,
	}
	bounds, names, n, asJSON := cmdline.RangeFlags(cmd), store.BucketFlag(cmd), escape.Flags(cmd), cmdline.JSONFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		in, r, err := names.ParseWithRange(bounds, *n)
		if err != nil {
			return err
		}
		out := diffPrinter{con: con, in: in, notation: *n, asJSON: *asJSON, counts: map[differenceKind]int64{}}
		err = diff(cmd.Context(), con, args[0], args[1], in.Within(r), &out)
		// A closed pipe must not end with status 0, which would say that the stores are the same.
		if out.total > 0 && (err == nil || exit.IsClosedPipe(err)) {
			return exit.Status(exit.Differ)
		}
		return err
	}
	return cmd
}

func diff(ctx context.Context, con *console.Console, firstDir, secondDir string, r tamis.Range, out *diffPrinter) error {
	first, err := openSide(con, firstDir, r)
	if err != nil {
		return err
	}
	defer first.close()
	second, err := openSide(con, secondDir, r)
	if err != nil {
		return err
	}
	defer second.close()
	if err := out.print(differences(ctx, first, second)); err != nil {
		return err
	}
	// A mistyped name would pass for two equal buckets.
	if out.total == 0 && first.lacks(out.in) && second.lacks(out.in) {
		con.Warnf("neither store has a key in that bucket; check --bucket against what kvctl buckets lists")
	}
	return nil
}

// A diffPrinter prints differences as they are found, and counts them.
type diffPrinter struct {
	con      *console.Console
	in       store.Scope
	notation escape.Notation
	asJSON   bool

	counts map[differenceKind]int64
	total  int64
}

func (p *diffPrinter) print(all iter.Seq2[difference, error]) error {
	if p.asJSON {
		p.con.Printf("{\n  \"differences\": [")
	}
	for d, err := range all {
		if err != nil {
			return err
		}
		p.counts[d.kind]++
		p.total++
		if err := p.printLine(diffLine{d.kind, p.in.PlaceOf(d.key, p.notation)}); err != nil {
			return err
		}
	}
	if p.asJSON {
		p.con.Printf("\n  ]\n}\n")
	}
	if err := p.con.Out.Flush(); err != nil {
		return err
	}
	if p.total > 0 && !p.asJSON {
		p.con.Notef("%s: %s only in the first store, %s only in the second, %s in value, %s in expiry.",
			render.Counted(p.total, "difference"), render.Count(p.counts[onlyInFirst]), render.Count(p.counts[onlyInSecond]),
			render.Count(p.counts[otherValue]), render.Count(p.counts[otherExpiry]))
	}
	return nil
}

func (p *diffPrinter) printLine(line diffLine) error {
	if !p.asJSON {
		_, err := fmt.Fprintf(p.con.Out, "%s\t%s\n", line.Kind, line.Columns())
		return err
	}
	var text bytes.Buffer
	if p.total > 1 {
		text.WriteByte(',')
	}
	text.WriteString("\n    ")
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(line); err != nil {
		return err
	}
	_, err := p.con.Out.Write(bytes.TrimSuffix(text.Bytes(), []byte("\n")))
	return err
}
