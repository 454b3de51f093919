package main

import (
	"cmp"
	"math"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tamisdb/tamis"
	"github.com/tamisdb/tamis/cmd/kvctl/internal/space"
)

type duReport struct {
	Exact  bool      `json:"exact"`
	Bytes  int64     `json:"bytes"`
	Keys   int64     `json:"keys,omitempty"`
	Groups []duGroup `json:"groups"` // each is followed by those inside it
}

type duGroup struct {
	Kind  space.Kind `json:"kind"`
	Depth int        `json:"depth"`
	place
	Bytes int64 `json:"bytes"`
	Keys  int64 `json:"keys,omitempty"`
}

func newDu(con *console) *cobra.Command {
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
		Args: argsOfUse,
	}
	var query space.Query
	limit := quantity(20)
	prefixText := cmd.Flags().String("prefix", "", "only the keys that start with `TEXT`")
	names := bucketFlag(cmd)
	cmd.Flags().Var(&limit, "limit", "show the `N` largest")
	cmd.Flags().BoolVar(&query.Exact, "exact", false, "scan the keys, however many there are")
	n, asJSON := notationFlags(cmd), jsonFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		in, bucketErr := names.parse(*n)
		prefix, prefixErr := n.parse(*prefixText)
		if err := cmp.Or(bucketErr, prefixErr); err != nil {
			return err
		}
		query.Limit = int(min(limit, math.MaxInt32))
		query.Base = in.key(prefix)
		query.Range = in.within(tamis.Prefix(prefix))
		db, err := con.openForOnePass(args[0])
		if err != nil {
			return err
		}
		stats := db.Stats()
		var usage space.Usage
		err = useAndClose(args[0], db, func(db *tamis.DB) (err error) {
			defer con.startProgress("Measuring", 0, nil).stop()
			usage, err = space.Measure(cmd.Context(), db, query)
			return err
		})
		if err != nil {
			return err
		}
		report := duReport{Exact: usage.Exact, Bytes: usage.Bytes, Keys: usage.Keys, Groups: []duGroup{}}
		report.add(usage.Groups, 0, in, *n)
		if *asJSON {
			return con.printJSON(report)
		}
		con.printDu(report, stats)
		return nil
	}
	return cmd
}

func (r *duReport) add(groups []*space.Group, depth int, in scope, n notation) {
	for _, g := range groups {
		r.Groups = append(r.Groups, duGroup{Kind: g.Kind, Depth: depth, place: in.placeOf(g.Stored, n), Bytes: g.Bytes, Keys: g.Keys})
		r.add(g.Inside, depth+1, in, n)
	}
}

func (c *console) printDu(r duReport, stats tamis.Stats) {
	if r.Exact && r.Keys == 0 {
		c.printf("There are no keys. The whole store takes %s on disk.\n", formatBytes(stats.DiskBytes))
		return
	}
	row := func(name string, bytes, keys int64) []string {
		share := float64(bytes) / float64(max(r.Bytes, 1))
		count := "-"
		if r.Exact {
			count = formatCount(keys)
		}
		return []string{formatBytes(bytes), formatPercent(share), count, c.paint(cyan, bar(share, 20)), name}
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
	c.printTable("rrrll", []string{"Size", "Share", "Keys", "", "Of"}, rows)
	c.printf("\n")
	if len(r.Groups) == 0 {
		c.printf("No prefix, bucket or key stands out.\n")
	}
	if r.Exact {
		c.printf("Exact sizes of the live keys and values, before compression.\n")
	} else {
		c.printf("Estimates of the space on disk, dead data included. --exact counts the live keys.\n")
	}
	c.printf("The whole store takes %s on disk", formatBytes(stats.DiskBytes))
	if logs := space.LogBytes(stats); logs > 0 && !r.Exact {
		c.printf(", with %s of log that these leave out", formatBytes(logs))
	}
	c.printf(".\n")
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
