package main

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/tamisdb/tamis"
	"github.com/tamisdb/tamis/internal/admin"
	"github.com/tamisdb/tamis/internal/storedir"
	"github.com/tamisdb/tamis/vfs"
)

func newInspect(con *console) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "inspect FILE",
		Short: "Describe one file of a store",
		Long: `Describe one file of a store: a table (.sst), a file of large values (.blob), a
log (.log), a file of the manifest's edits (.edits), or the MANIFEST with its
edits applied.
Of a damaged file it tells what is still intact, and the exit status is 3.`,
		Example: `  kvctl inspect store/MANIFEST`,
		Args:    argsOfUse,
	}
	asJSON := jsonFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		file := args[0]
		if info, err := os.Stat(file); err == nil && info.IsDir() {
			return fmt.Errorf("%s is a directory; give one of its files, such as %s, or use kvctl stats", file, filepath.Join(file, storedir.ManifestName))
		}
		bar := con.startProgress("Reading", 0, nil)
		report, err := admin.Inspect(cmd.Context(), vfs.OS(), file, con.ring)
		if bar.stop(); err != nil {
			return err
		}
		if *asJSON {
			err = con.printJSON(report)
		} else {
			con.printFile(file, report)
		}
		if len(report.Damage) > 0 {
			return statusError(statusDamaged)
		}
		return err
	}
	return cmd
}

func (c *console) printFile(name string, r *admin.FileReport) {
	kind := cmp.Or(map[string]string{"edits": "an edits file", "blob": "a blob file"}[r.Kind], "a "+r.Kind)
	facts := [][]string{{"File", fmt.Sprintf("%s, %s of %s", harmless(name), kind, formatBytes(r.Bytes))}}
	switch {
	case r.Table != nil:
		facts = append(facts, tableFacts(r.Table)...)
	case r.Blob != nil:
		facts = append(facts, blobFacts(r.Blob, len(r.Damage) > 0))
	case r.Log != nil:
		facts = append(facts, logFacts(r.Log)...)
	case r.Manifest != nil:
		facts = append(facts, manifestFacts(r.Manifest)...)
	case r.Edits != nil:
		facts = append(facts, editsFacts(r.Edits)...)
	}
	if len(r.Damage) == 0 {
		facts = append(facts, []string{"Damage", c.paint(green, "none")})
	} else if r.Kind == "table" {
		facts = append(facts, []string{"Intact entries", formatCount(r.IntactEntries)})
	}
	c.printTable("ll", nil, append(facts, c.damageFacts(r.Damage)...))
	if r.Manifest != nil {
		c.printTables(r.Manifest.Tables)
		c.printBlobs(r.Manifest.Blobs)
	}
}

func (c *console) printTables(tables []admin.PlacedTable) {
	if len(tables) == 0 {
		return
	}
	var rows [][]string
	for _, t := range tables {
		rows = append(rows, []string{levelName(t.Level), t.Name, formatBytes(t.Bytes), formatCount(t.Keys), quote(t.Smallest), quote(t.Largest)})
	}
	c.printf("\n")
	c.printTable("llrrll", []string{"Level", "Table", "Size", "Keys", "First key", "Last key"}, rows)
}

func (c *console) printBlobs(blobs []admin.PlacedBlob) {
	if len(blobs) == 0 {
		return
	}
	var rows [][]string
	for _, b := range blobs {
		rows = append(rows, []string{b.Name, formatBytes(b.Bytes), formatBytes(b.LiveBytes), formatCount(b.Values), b.Compression})
	}
	c.printf("\n")
	c.printTable("lrrrl", []string{"Blob file", "Size", "Live", "Values", "Compression"}, rows)
}

func blobFacts(b *admin.BlobReport, damaged bool) []string {
	which := "live or dead"
	if damaged {
		which = "before the damage"
	}
	return []string{"Values", fmt.Sprintf("%s %s, of %s before compression", formatCount(b.Values), which, formatBytes(b.RawBytes))}
}

func tableFacts(t *admin.TableReport) [][]string {
	filter := "none"
	if f := t.Filter; f != nil {
		kind := fmt.Sprintf("%s, %s full", counted(f.Probes, "probe"), formatPercent(f.FillRatio))
		if f.Ribbon {
			kind = "Ribbon"
		}
		filter = fmt.Sprintf("%s: %.1f bits a key, %s", formatBytes(f.Bytes), f.BitsPerKey, kind)
		if f.PrefixLen > 0 {
			filter += ", with prefixes of " + counted(f.PrefixLen, "byte")
		}
	}
	facts := [][]string{
		{"Keys", fmt.Sprintf("%s, from %s to %s", formatCount(t.Keys), quote(t.Smallest), quote(t.Largest))},
		{"Entries", fmt.Sprintf("%s, with %s", formatCount(t.Entries), counted(t.Tombstones, "tombstone"))},
		{"Sequence", fmt.Sprintf("%d to %d", t.MinSeq, t.MaxSeq)},
		{"Data", fmt.Sprintf("%s in %s, from %s before compression", formatBytes(t.DataBytes), counted(t.Blocks, "block"), formatBytes(t.RawBytes))},
		{"Filter", filter},
	}
	if t.ExpiringBytes > 0 {
		facts = append(facts, []string{"Expiring", formatBytes(t.ExpiringBytes)})
	}
	return facts
}

func logFacts(l *admin.LogReport) [][]string {
	facts := [][]string{{"Records", fmt.Sprintf("%s, with %s, %s and %s", formatCount(l.Records),
		counted(l.Puts, "put"), counted(l.Deletes, "delete"), counted(l.RangeDeletes, "range delete"))}}
	if l.Records > 0 {
		facts = append(facts, []string{"Sequence", fmt.Sprintf("%d to %d", l.FirstSeq, l.LastSeq)})
	}
	if l.MissingWrites > 0 {
		facts = append(facts, []string{"Missing", counted(l.MissingWrites, "write") + " between those"})
	}
	return facts
}

func manifestFacts(m *admin.ManifestReport) [][]string {
	facts := [][]string{
		{"Format", formatCount(m.Format)},
		{"Tables", fmt.Sprintf("%s, with the writes up to number %d", formatCount(len(m.Tables)), m.Seq)},
		{"First log", cmp.Or(m.Log, "none")},
	}
	if m.EditsFile != "" {
		facts = append(facts, []string{"Edits", fmt.Sprintf("%s, from %s", formatCount(m.Edits), m.EditsFile)})
	}
	if m.Options != nil {
		facts = append(facts, optionsFacts(m.Options)...)
	}
	return append(facts, listFacts("Range deletes", m.RangeDeletes, describeRange)...)
}

func optionsFacts(o *admin.OptionsReport) [][]string {
	filters := describeFilters(tamis.FilterOptions{BitsPerKey: o.BitsPerKey, Policy: policies[o.FilterPolicy], PrefixLen: o.PrefixLen})
	if o.BitsPerKey > 0 {
		filters = o.FilterPolicy + " " + filters
	}
	large := "no value kept apart"
	if o.LargeValueBytes > 0 {
		large = "values kept apart from " + formatBytes(int64(o.LargeValueBytes))
	}
	return [][]string{
		{"Options", filters},
		{"", fmt.Sprintf("memtables of %s, compression %s, %s", formatBytes(o.MemtableBytes), o.Compression, large)},
	}
}

func editsFacts(e *admin.EditsReport) [][]string {
	if e.Edits == 0 {
		return [][]string{{"Edits", "none"}}
	}
	return [][]string{
		{"Edits", fmt.Sprintf("%s, with the writes up to number %d", formatCount(e.Edits), e.Seq)},
		{"Tables", fmt.Sprintf("%s added, %s moved, %s removed", formatCount(e.TablesAdded), formatCount(e.TablesMoved), formatCount(e.TablesRemoved))},
		{"Blob files", formatCount(e.BlobsAdded) + " added"},
		{"Range deletes", fmt.Sprintf("%s added, %s retired", formatCount(e.RangeDeletes), formatCount(e.RetiredRanges))},
		{"First log", cmp.Or(e.Log, "none")},
	}
}

func (c *console) damageFacts(damage []string) [][]string {
	return listFacts("Damage", damage, func(line string) string { return c.paint(red, harmless(plainWords(line))) })
}

// listFacts gives each item a row, of which the first has the label.
func listFacts[T any](label string, items []T, describe func(T) string) (facts [][]string) {
	for _, item := range items {
		facts, label = append(facts, []string{label, describe(item)}), ""
	}
	return facts
}

// describeRange gives the bounds whole, so that they can be typed in again.
func describeRange(r admin.KeyRange) string {
	switch from, to := `"`+escape(r.Start)+`"`, `"`+escape(r.End)+`"`; {
	case len(r.Start) == 0 && len(r.End) == 0:
		return "all keys"
	case len(r.Start) == 0:
		return "the keys before " + to
	case len(r.End) == 0:
		return "the keys from " + from + " on"
	default:
		return "the keys from " + from + " and before " + to
	}
}
