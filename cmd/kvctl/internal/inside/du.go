package inside

import (
	"cmp"
	"math"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tamisdb/tamis"
	"github.com/tamisdb/tamis/cmd/kvctl/internal/cmdline"
	"github.com/tamisdb/tamis/cmd/kvctl/internal/console"
	"github.com/tamisdb/tamis/cmd/kvctl/internal/escape"
	"github.com/tamisdb/tamis/cmd/kvctl/internal/render"
	"github.com/tamisdb/tamis/cmd/kvctl/internal/space"
	"github.com/tamisdb/tamis/cmd/kvctl/internal/store"
)

// DuReport is what du prints.
type DuReport struct {
	Exact  bool      `json:"exact"`
	Bytes  int64     `json:"bytes"`
	Keys   int64     `json:"keys,omitempty"`
	Groups []duGroup `json:"groups"` // each is followed by those inside it
}

type duGroup struct {
	Kind  space.Kind `json:"kind"`
	Depth int        `json:"depth"`
	store.Place
	Bytes int64 `json:"bytes"`
	Keys  int64 `json:"keys,omitempty"`
}

// NewDu returns the command du.
func NewDu(con *console.Console) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "du DIR",
		Short: "Show the prefixes and buckets that take the space",
		Long: `Show the prefixes, buckets and single keys that take the most space, largest
first. An indented line is a part of the one above it, and * ends a prefix.
To go down into one, give --prefix or --bucket.

Up to a million keys, sizes are exact: those of the live keys and values, before
compression. Past that, they are quick estimates of the space on disk, which
count dead data, and leave out writes that are only in the log. Both count large
values. The last lines say which kind you got.`,
		Example: `  kvctl du store
  kvctl du store --prefix orders/2026/ --limit 50
  kvctl du store --bucket tenants --exact --json`,
		Args: cmdline.ArgsOfUse,
	}
	var query space.Query
	limit := cmdline.Quantity(20)
	prefixText := cmd.Flags().String("prefix", "", "only the keys that start with `TEXT`")
	names := store.BucketFlag(cmd)
	cmd.Flags().Var(&limit, "limit", "show the `N` largest")
	cmd.Flags().BoolVar(&query.Exact, "exact", false, "scan the keys, however many there are")
	n, asJSON := escape.Flags(cmd), cmdline.JSONFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		in, bucketErr := names.Parse(*n)
		prefix, prefixErr := n.Parse(*prefixText)
		if err := cmp.Or(bucketErr, prefixErr); err != nil {
			return err
		}
		query.Limit = int(min(limit, math.MaxInt32))
		query.Base = in.Key(prefix)
		query.Range = in.Within(tamis.Prefix(prefix))
		db, err := store.OpenForOnePass(con, args[0])
		if err != nil {
			return err
		}
		stats := db.Stats()
		var usage space.Usage
		err = store.UseAndClose(args[0], db, func(db *tamis.DB) (err error) {
			defer con.StartProgress("Measuring", 0, nil).Stop()
			usage, err = space.Measure(cmd.Context(), db, query)
			return err
		})
		if err != nil {
			return err
		}
		report := DuReport{Exact: usage.Exact, Bytes: usage.Bytes, Keys: usage.Keys, Groups: []duGroup{}}
		report.add(usage.Groups, 0, in, *n)
		if *asJSON {
			return con.PrintJSON(report)
		}
		printDu(con, report, stats)
		return nil
	}
	return cmd
}

func (r *DuReport) add(groups []*space.Group, depth int, in store.Scope, n escape.Notation) {
	for _, g := range groups {
		r.Groups = append(r.Groups, duGroup{Kind: g.Kind, Depth: depth, Place: in.PlaceOf(g.Stored, n), Bytes: g.Bytes, Keys: g.Keys})
		r.add(g.Inside, depth+1, in, n)
	}
}

func printDu(con *console.Console, r DuReport, stats tamis.Stats) {
	if r.Exact && r.Keys == 0 {
		con.Printf("There are no keys. The whole store takes %s on disk.\n", render.Bytes(stats.DiskBytes))
		return
	}
	row := func(name string, bytes, keys int64) []string {
		share := float64(bytes) / float64(max(r.Bytes, 1))
		count := "-"
		if r.Exact {
			count = render.Count(keys)
		}
		return []string{render.Bytes(bytes), render.Percent(share), count, con.Paint(console.Cyan, render.Bar(share, 20)), name}
	}
	var rows [][]string
	restBytes, restKeys := r.Bytes, r.Keys
	for _, g := range r.Groups {
		rows = append(rows, row(strings.Repeat("  ", g.Depth)+g.label(), g.Bytes, g.Keys))
		if g.Depth == 0 {
			restBytes -= g.Bytes
			restKeys -= g.Keys
		}
	}
	if len(rows) > 0 && restBytes > 0 {
		rows = append(rows, row("(the rest)", restBytes, restKeys))
	}
	rows = append(rows, row("(all)", r.Bytes, r.Keys))
	con.PrintTable("rrrll", []string{"Size", "Share", "Keys", "", "Of"}, rows)
	con.Printf("\n")
	if len(r.Groups) == 0 {
		con.Printf("No prefix, bucket or key stands out.\n")
	}
	if r.Exact {
		con.Printf("Exact sizes of the live keys and values, before compression.\n")
	} else {
		con.Printf("Estimates of the space on disk, dead data included. --exact counts the live keys.\n")
	}
	con.Printf("The whole store takes %s on disk", render.Bytes(stats.DiskBytes))
	if logs := space.LogBytes(stats); logs > 0 && !r.Exact {
		con.Printf(", with %s of log that these leave out", render.Bytes(logs))
	}
	con.Printf(".\n")
}

// label names a group for people. It cuts a long name short.
func (g duGroup) label() string {
	const most = 100
	name, end := g.Key, ""
	switch g.Kind {
	case space.Bucket:
		name = "bucket " + g.Buckets[len(g.Buckets)-1]
	case space.Prefix:
		end = "*"
	}
	if runes := []rune(name); len(runes) > most {
		name = string(runes[:most]) + "..."
	}
	return cmp.Or(name+end, "(the empty key)")
}
