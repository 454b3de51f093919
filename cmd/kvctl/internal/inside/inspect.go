package inside

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/tamisdb/tamis"
	"github.com/tamisdb/tamis/cmd/kvctl/internal/cmdline"
	"github.com/tamisdb/tamis/cmd/kvctl/internal/console"
	"github.com/tamisdb/tamis/cmd/kvctl/internal/escape"
	"github.com/tamisdb/tamis/cmd/kvctl/internal/exit"
	"github.com/tamisdb/tamis/cmd/kvctl/internal/render"
	"github.com/tamisdb/tamis/cmd/kvctl/internal/store"
	"github.com/tamisdb/tamis/internal/admin"
	"github.com/tamisdb/tamis/internal/storedir"
	"github.com/tamisdb/tamis/vfs"
)

// NewInspect returns the command inspect.
func NewInspect(con *console.Console) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "inspect FILE",
		Short: "Describe one file of a store",
		Long: `Describe one file of a store: a table (.sst), a file of large values (.blob), a
log (.log), a file of the manifest's edits (.edits), or the MANIFEST with its
edits applied.
Of a damaged file it tells what is still intact, and the exit status is 3.`,
		Example: `  kvctl inspect store/MANIFEST`,
		Args:    cmdline.ArgsOfUse,
	}
	asJSON := cmdline.JSONFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		file := args[0]
		if info, err := os.Stat(file); err == nil && info.IsDir() {
			return fmt.Errorf("%s is a directory; give one of its files, such as %s, or use kvctl stats", file, filepath.Join(file, storedir.ManifestName))
		}
		bar := con.StartProgress("Reading", 0, nil)
		report, err := admin.Inspect(cmd.Context(), vfs.OS(), file, con.Ring)
		if bar.Stop(); err != nil {
			return err
		}
		if *asJSON {
			err = con.PrintJSON(report)
		} else {
			printFile(con, file, report)
		}
		if len(report.Damage) > 0 {
			return exit.Status(exit.Damaged)
		}
		return err
	}
	return cmd
}

func printFile(con *console.Console, name string, r *admin.FileReport) {
	kind := cmp.Or(map[string]string{"edits": "an edits file", "blob": "a blob file"}[r.Kind], "a "+r.Kind)
	facts := [][]string{{"File", fmt.Sprintf("%s, %s of %s", escape.Harmless(name), kind, render.Bytes(r.Bytes))}}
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
		facts = append(facts, []string{"Damage", con.Paint(console.Green, "none")})
	} else if r.Kind == "table" {
		facts = append(facts, []string{"Intact entries", render.Count(r.IntactEntries)})
	}
	con.PrintTable("ll", nil, append(facts, con.DamageFacts(r.Damage)...))
	if r.Manifest != nil {
		printTables(con, r.Manifest.Tables)
		printBlobs(con, r.Manifest.Blobs)
	}
}

func printTables(con *console.Console, tables []admin.PlacedTable) {
	if len(tables) == 0 {
		return
	}
	var rows [][]string
	for _, t := range tables {
		rows = append(rows, []string{render.Level(t.Level), t.Name, render.Bytes(t.Bytes), render.Count(t.Keys), escape.Quote(t.Smallest), escape.Quote(t.Largest)})
	}
	con.Printf("\n")
	con.PrintTable("llrrll", []string{"Level", "Table", "Size", "Keys", "First key", "Last key"}, rows)
}

func printBlobs(con *console.Console, blobs []admin.PlacedBlob) {
	if len(blobs) == 0 {
		return
	}
	var rows [][]string
	for _, b := range blobs {
		rows = append(rows, []string{b.Name, render.Bytes(b.Bytes), render.Bytes(b.LiveBytes), render.Count(b.Values), b.Compression})
	}
	con.Printf("\n")
	con.PrintTable("lrrrl", []string{"Blob file", "Size", "Live", "Values", "Compression"}, rows)
}

func blobFacts(b *admin.BlobReport, damaged bool) []string {
	which := "live or dead"
	if damaged {
		which = "before the damage"
	}
	return []string{"Values", fmt.Sprintf("%s %s, of %s before compression", render.Count(b.Values), which, render.Bytes(b.RawBytes))}
}

func tableFacts(t *admin.TableReport) [][]string {
	filter := "none"
	if f := t.Filter; f != nil {
		kind := fmt.Sprintf("%s, %s full", render.Counted(f.Probes, "probe"), render.Percent(f.FillRatio))
		if f.Ribbon {
			kind = "Ribbon"
		}
		filter = fmt.Sprintf("%s: %.1f bits a key, %s", render.Bytes(f.Bytes), f.BitsPerKey, kind)
		if f.PrefixLen > 0 {
			filter += ", with prefixes of " + render.Counted(f.PrefixLen, "byte")
		}
	}
	facts := [][]string{
		{"Keys", fmt.Sprintf("%s, from %s to %s", render.Count(t.Keys), escape.Quote(t.Smallest), escape.Quote(t.Largest))},
		{"Entries", fmt.Sprintf("%s, with %s", render.Count(t.Entries), render.Counted(t.Tombstones, "tombstone"))},
		{"Sequence", fmt.Sprintf("%d to %d", t.MinSeq, t.MaxSeq)},
		{"Data", fmt.Sprintf("%s in %s, from %s before compression", render.Bytes(t.DataBytes), render.Counted(t.Blocks, "block"), render.Bytes(t.RawBytes))},
		{"Filter", filter},
	}
	if t.ExpiringBytes > 0 {
		facts = append(facts, []string{"Expiring", render.Bytes(t.ExpiringBytes)})
	}
	return facts
}

func logFacts(l *admin.LogReport) [][]string {
	facts := [][]string{{"Records", fmt.Sprintf("%s, with %s, %s and %s", render.Count(l.Records),
		render.Counted(l.Puts, "put"), render.Counted(l.Deletes, "delete"), render.Counted(l.RangeDeletes, "range delete"))}}
	if l.Records > 0 {
		facts = append(facts, []string{"Sequence", fmt.Sprintf("%d to %d", l.FirstSeq, l.LastSeq)})
	}
	if l.MissingWrites > 0 {
		facts = append(facts, []string{"Missing", render.Counted(l.MissingWrites, "write") + " between those"})
	}
	return facts
}

func manifestFacts(m *admin.ManifestReport) [][]string {
	facts := [][]string{
		{"Format", render.Count(m.Format)},
		{"Tables", fmt.Sprintf("%s, with the writes up to number %d", render.Count(len(m.Tables)), m.Seq)},
		{"First log", cmp.Or(m.Log, "none")},
	}
	if m.EditsFile != "" {
		facts = append(facts, []string{"Edits", fmt.Sprintf("%s, from %s", render.Count(m.Edits), m.EditsFile)})
	}
	if m.Options != nil {
		facts = append(facts, optionsFacts(m.Options)...)
	}
	return append(facts, console.ListFacts("Range deletes", m.RangeDeletes, console.DescribeRange)...)
}

func optionsFacts(o *admin.OptionsReport) [][]string {
	filters := render.Filters(tamis.FilterOptions{BitsPerKey: o.BitsPerKey, Policy: store.Policies[o.FilterPolicy], PrefixLen: o.PrefixLen})
	if o.BitsPerKey > 0 {
		filters = o.FilterPolicy + " " + filters
	}
	large := "no value kept apart"
	if o.LargeValueBytes > 0 {
		large = "values kept apart from " + render.Bytes(int64(o.LargeValueBytes))
	}
	return [][]string{
		{"Options", filters},
		{"", fmt.Sprintf("memtables of %s, compression %s, %s", render.Bytes(o.MemtableBytes), o.Compression, large)},
	}
}

func editsFacts(e *admin.EditsReport) [][]string {
	if e.Edits == 0 {
		return [][]string{{"Edits", "none"}}
	}
	return [][]string{
		{"Edits", fmt.Sprintf("%s, with the writes up to number %d", render.Count(e.Edits), e.Seq)},
		{"Tables", fmt.Sprintf("%s added, %s moved, %s removed", render.Count(e.TablesAdded), render.Count(e.TablesMoved), render.Count(e.TablesRemoved))},
		{"Blob files", render.Count(e.BlobsAdded) + " added"},
		{"Range deletes", fmt.Sprintf("%s added, %s retired", render.Count(e.RangeDeletes), render.Count(e.RetiredRanges))},
		{"First log", cmp.Or(e.Log, "none")},
	}
}
