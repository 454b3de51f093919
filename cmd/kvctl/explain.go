package main

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/tamisdb/tamis"
)

type explainReport struct {
	Key string `json:"key"` // as scan prints it
	tamis.Trace
	ValueBytes *int      `json:"value_bytes,omitempty"`
	Expires    time.Time `json:"expires,omitzero"`
}

var outcomeStyles = map[tamis.Outcome]style{
	tamis.OutcomeOutOfRange: faint, tamis.OutcomeAbsent: faint, tamis.OutcomeFilterSaidNo: cyan,
	tamis.OutcomeFalsePositive: yellow, tamis.OutcomeFound: green, tamis.OutcomeDeleted: red, tamis.OutcomeExpired: red,
	tamis.OutcomeKeptApart: green,
}

func newExplain(con *console) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "explain DIR KEY",
		Short: "Show the way that one lookup takes",
		Long: `Show the way that one lookup takes, from the newest data to the oldest.

  absent          not in a memtable, or in a table that has no filter
  out of range    outside the table's first and last keys: nothing is asked
  filter said no  a read saved
  false positive  the filter said maybe, but the key is not there
  kept apart      the key is there, and its large value is in a blob file
  found, deleted, expired
                  the key's newest version, which ends the lookup

An absent key is explained like any other, so the exit status is 0.`,
		Example: `  kvctl explain store user:42`,
		Args:    argsOfUse,
	}
	names, n, asJSON := bucketFlag(cmd), notationFlags(cmd), jsonFlag(cmd)
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		in, bucketErr := names.parse(*n)
		key, keyErr := n.parse(args[1])
		if err := cmp.Or(bucketErr, keyErr); err != nil {
			return err
		}
		report := explainReport{Key: n.format(key)}
		if err := con.withReader(args[0], func(db *tamis.DB) error { return report.fill(db, in.key(key)) }); err != nil {
			return err
		}
		if *asJSON {
			return con.printJSON(report)
		}
		con.printExplanation(&report, n.quote(key))
		return nil
	}
	return cmd
}

func (r *explainReport) fill(db *tamis.DB, key []byte) (err error) {
	if r.Trace, err = db.Explain(key); err != nil || !r.Found {
		return err
	}
	value, err := db.Get(key)
	if err == nil {
		r.ValueBytes = new(len(value))
		r.Expires, err = db.Expiry(key)
	}
	if errors.Is(err, tamis.ErrNotFound) { // it has just expired
		*r = explainReport{Key: r.Key}
		r.Trace, err = db.Explain(key)
	}
	return err
}

func (c *console) printExplanation(r *explainReport, key string) {
	var rows [][]string
	var reads, saved int
	for _, step := range r.Steps {
		place := "memtable"
		if step.Level >= 0 {
			place = levelName(step.Level)
		}
		rows = append(rows, []string{place, cmp.Or(step.Table, "-"), c.paint(outcomeStyles[step.Outcome], string(step.Outcome)), formatCount(step.BlockReads)})
		if reads += step.BlockReads; step.Outcome == tamis.OutcomeFilterSaidNo {
			saved++
		}
	}
	c.printTable("lllr", []string{"Level", "Table", "Outcome", "Reads"}, rows)
	verdict := "has no value"
	if r.Found {
		verdict = "has a value of " + counted(*r.ValueBytes, "byte")
	}
	if !r.Expires.IsZero() {
		verdict += fmt.Sprintf(", which expires in %s, at %s", formatDuration(time.Until(r.Expires)), r.Expires.Format(time.RFC3339))
	}
	c.printf("\n%s %s.\nThe lookup took %s, and filters saved %d.\n", key, verdict, counted(reads, "block read"), saved)
}
