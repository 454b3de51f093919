package main

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"iter"

	"github.com/spf13/cobra"

	"github.com/tamisdb/tamis"
)

// diffReport is the shape of diff's JSON, which is written piece by piece.
type diffReport struct {
	Differences []diffLine `json:"differences"`
}

type diffLine struct {
	Kind differenceKind `json:"kind"`
	place
}

func newDiff(con *console) *cobra.Command {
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
		Args: argsOfUse,
	}
	bounds, names, n, asJSON := rangeFlags(cmd), bucketFlag(cmd), notationFlags(cmd), jsonFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		in, bucketErr := names.parse(*n)
		r, rangeErr := bounds.parse(*n)
		if err := cmp.Or(bucketErr, rangeErr); err != nil {
			return err
		}
		out := diffPrinter{con: con, in: in, notation: *n, asJSON: *asJSON, counts: map[differenceKind]int64{}}
		err := con.diff(cmd.Context(), args[0], args[1], in.within(r), &out)
		// A closed pipe must not end with status 0, which would say that the stores are the same.
		if out.total > 0 && (err == nil || isClosedPipe(err)) {
			return statusError(statusDiffer)
		}
		return err
	}
	return cmd
}

func (con *console) diff(ctx context.Context, firstDir, secondDir string, r tamis.Range, out *diffPrinter) error {
	first, err := con.openSide(firstDir, r)
	if err != nil {
		return err
	}
	defer first.close()
	second, err := con.openSide(secondDir, r)
	if err != nil {
		return err
	}
	defer second.close()
	return out.print(differences(ctx, first, second))
}

// A diffPrinter prints differences as they are found, and counts them.
type diffPrinter struct {
	con      *console
	in       scope
	notation notation
	asJSON   bool

	counts map[differenceKind]int64
	total  int64
}

func (p *diffPrinter) print(all iter.Seq2[difference, error]) error {
	if p.asJSON {
		p.con.printf("{\n  \"differences\": [")
	}
	for d, err := range all {
		if err != nil {
			return err
		}
		p.counts[d.kind]++
		p.total++
		if err := p.printLine(diffLine{d.kind, p.in.placeOf(d.key, p.notation)}); err != nil {
			return err
		}
	}
	if p.asJSON {
		p.con.printf("\n  ]\n}\n")
	}
	if err := p.con.out.Flush(); err != nil {
		return err
	}
	if p.total > 0 && !p.asJSON {
		p.con.notef("%s: %s only in the first store, %s only in the second, %s in value, %s in expiry.",
			counted(p.total, "difference"), formatCount(p.counts[onlyInFirst]), formatCount(p.counts[onlyInSecond]),
			formatCount(p.counts[otherValue]), formatCount(p.counts[otherExpiry]))
	}
	return nil
}

func (p *diffPrinter) printLine(line diffLine) error {
	if !p.asJSON {
		_, err := fmt.Fprintf(p.con.out, "%s\t%s\n", line.Kind, line.columns())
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
	_, err := p.con.out.Write(bytes.TrimSuffix(text.Bytes(), []byte("\n")))
	return err
}
