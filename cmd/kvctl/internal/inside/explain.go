package inside

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/tamisdb/tamis"
	"github.com/tamisdb/tamis/cmd/kvctl/internal/cmdline"
	"github.com/tamisdb/tamis/cmd/kvctl/internal/console"
	"github.com/tamisdb/tamis/cmd/kvctl/internal/escape"
	"github.com/tamisdb/tamis/cmd/kvctl/internal/render"
	"github.com/tamisdb/tamis/cmd/kvctl/internal/store"
)

// ExplainReport is what explain prints.
type ExplainReport struct {
	Key string `json:"key"` // as scan prints it
	tamis.Trace
	ValueBytes *int      `json:"value_bytes,omitempty"`
	Expires    time.Time `json:"expires,omitzero"`
}

var outcomeStyles = map[tamis.Outcome]console.Style{
	tamis.OutcomeOutOfRange: console.Faint, tamis.OutcomeAbsent: console.Faint, tamis.OutcomeFilterSaidNo: console.Cyan,
	tamis.OutcomeFalsePositive: console.Yellow, tamis.OutcomeFound: console.Green, tamis.OutcomeDeleted: console.Red, tamis.OutcomeExpired: console.Red,
	tamis.OutcomeKeptApart: console.Green,
}

// NewExplain returns the command explain.
func NewExplain(con *console.Console) *cobra.Command {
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
		Args:    cmdline.ArgsOfUse,
	}
	names, n, asJSON := store.BucketFlag(cmd), escape.Flags(cmd), cmdline.JSONFlag(cmd)
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		in, key, err := names.ParseWithKey(args[1], *n)
		if err != nil {
			return err
		}
		report := ExplainReport{Key: n.Format(key)}
		if err := store.WithReader(con, args[0], func(db *tamis.DB) error { return report.fill(db, in.Key(key)) }); err != nil {
			return err
		}
		if *asJSON {
			return con.PrintJSON(report)
		}
		printExplanation(con, &report, n.Quote(key))
		return nil
	}
	return cmd
}

func (r *ExplainReport) fill(db *tamis.DB, key []byte) (err error) {
	if r.Trace, err = db.Explain(key); err != nil || !r.Found {
		return err
	}
	value, err := db.Get(key)
	if err == nil {
		r.ValueBytes = new(len(value))
		r.Expires, err = db.Expiry(key)
	}
	if errors.Is(err, tamis.ErrNotFound) { // it has just expired
		*r = ExplainReport{Key: r.Key}
		r.Trace, err = db.Explain(key)
	}
	return err
}

func printExplanation(con *console.Console, r *ExplainReport, key string) {
	var rows [][]string
	var reads, saved int
	for _, step := range r.Steps {
		place := "memtable"
		if step.Level >= 0 {
			place = render.Level(step.Level)
		}
		rows = append(rows, []string{place, cmp.Or(step.Table, "-"), con.Paint(outcomeStyles[step.Outcome], string(step.Outcome)), render.Count(step.BlockReads)})
		if reads += step.BlockReads; step.Outcome == tamis.OutcomeFilterSaidNo {
			saved++
		}
	}
	con.PrintTable("lllr", []string{"Level", "Table", "Outcome", "Reads"}, rows)
	verdict := "has no value"
	if r.Found {
		verdict = "has a value of " + render.Counted(*r.ValueBytes, "byte")
	}
	if !r.Expires.IsZero() {
		verdict += fmt.Sprintf(", which expires in %s, at %s", render.Duration(time.Until(r.Expires)), r.Expires.Format(time.RFC3339))
	}
	con.Printf("\n%s %s.\nThe lookup took %s, and filters saved %d.\n", key, verdict, render.Counted(reads, "block read"), saved)
}
