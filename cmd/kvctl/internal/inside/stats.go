// Package inside has the commands that show what is inside a store.
package inside

import (
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/tamisdb/tamis"
	"github.com/tamisdb/tamis/cmd/kvctl/internal/cmdline"
	"github.com/tamisdb/tamis/cmd/kvctl/internal/console"
	"github.com/tamisdb/tamis/cmd/kvctl/internal/escape"
	"github.com/tamisdb/tamis/cmd/kvctl/internal/render"
	"github.com/tamisdb/tamis/cmd/kvctl/internal/store"
	"github.com/tamisdb/tamis/internal/storedir"
)

// Whose counters a report has.
const (
	countersOfNobody = "none"
	countersOfWriter = "writer"
	countersOfProbe  = "probe"
)

// StatsReport is what stats prints.
type StatsReport struct {
	Counters    string        `json:"counters"`
	CountersAge time.Duration `json:"counters_age_ns,omitempty"`
	WriterOpen  bool          `json:"writer_open"`
	tamis.Stats
}

// NewStats returns the command stats.
func NewStats(con *console.Console) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "stats DIR",
		Short: "Show the levels and their filters",
		Long: `Show the levels and their filters.

Expected and Measured are rates of false positives: how often a filter says
"maybe" for a key that its table lacks. Measured and Reads saved come from the
lookups of the application that has the store open, which leaves its counters
in DIR within 10 s of any use. With --probe they come from lookups that stats
makes itself.`,
		Example: `  kvctl stats store
  kvctl stats store --probe 100000
  kvctl stats store --json`,
		Args: cmdline.ArgsOfUse,
	}
	var probes uint64
	cmd.Flags().Var(cmdline.UpTo(&probes, cmdline.MaxWhole), "probe", "measure the filters by looking up `N` absent keys")
	asJSON := cmdline.JSONFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		report := StatsReport{Counters: countersOfNobody}
		err := store.WithReader(con, args[0], func(db *tamis.DB) (err error) {
			if probes > 0 {
				report.Counters, err = countersOfProbe, probe(cmd.Context(), con, db, args[0], probes)
			}
			report.Stats = db.Stats()
			return err
		})
		if err != nil {
			return err
		}
		report.WriterOpen, err = con.Directory(args[0]).WriterPresent()
		if err != nil {
			con.Warnf("cannot tell whether a writer has the store open: %v", err)
		}
		if probes == 0 {
			if err := report.takeWritersCounters(con.Directory(args[0])); err != nil {
				con.Warnf("%v", err)
			}
		}
		if *asJSON {
			return con.PrintJSON(report)
		}
		printStats(con, &report)
		return nil
	}
	return cmd
}

// probe looks up keys that sort just after some table's first, so that each table's filter is asked.
func probe(ctx context.Context, con *console.Console, db *tamis.DB, dir string, n uint64) error {
	m, err := store.ReadManifest(con, dir)
	if err != nil {
		return err
	}
	tables := slices.Concat(m.Levels[:]...)
	var key []byte
	for i := uint64(0); i < n && len(tables) > 0 && err == nil && ctx.Err() == nil; i++ {
		key = append(append(key[:0], tables[i%uint64(len(tables))].Smallest...), "\x00kvctl probe"...)
		_, err = db.Has(binary.BigEndian.AppendUint64(key, i))
	}
	return errors.Join(err, context.Cause(ctx))
}

// takeWritersCounters adds what a live writer has counted. The levels stay as they are now.
func (r *StatsReport) takeWritersCounters(dir storedir.Dir) error {
	name := dir.Join(storedir.StatsName)
	info, err := os.Stat(name)
	var text []byte
	if err == nil {
		text, err = dir.ReadReport(r.Encryption.Encrypted)
	}
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	var live tamis.Stats
	if err == nil {
		err = json.Unmarshal(text, &live)
	}
	if err != nil {
		return fmt.Errorf("the writer's counters in %s cannot be read: %w", name, err)
	}
	if !r.WriterOpen {
		return fmt.Errorf("a writer last left its counters at %s, and has since died; they are not shown", info.ModTime().Format(time.DateTime))
	}
	withCounters := func(now, counted tamis.FilterStats) tamis.FilterStats {
		now.Checks, now.Skips, now.FalsePositives, now.MeasuredRate = counted.Checks, counted.Skips, counted.FalsePositives, counted.MeasuredRate
		return now
	}
	for i := range min(len(r.Levels), len(live.Levels)) {
		r.Levels[i].Filter = withCounters(r.Levels[i].Filter, live.Levels[i].Filter)
	}
	live.Levels, live.Filter, live.RangeDeletes = r.Levels, withCounters(r.Filter, live.Filter), r.RangeDeletes
	live.Blobs.Files, live.Blobs.Bytes, live.Blobs.DeadBytes = r.Blobs.Files, r.Blobs.Bytes, r.Blobs.DeadBytes
	live.HistoryBytes, live.Encryption = r.HistoryBytes, r.Encryption
	live.DiskBytes = r.DiskBytes + live.Readers.ObsoleteBytes
	*r = StatsReport{countersOfWriter, max(time.Since(info.ModTime()), 0), true, live}
	return nil
}

func printStats(con *console.Console, r *StatsReport) {
	logBytes, tables := r.DiskBytes-r.Readers.ObsoleteBytes-r.Blobs.Bytes-r.HistoryBytes, 0
	for _, level := range r.Levels {
		logBytes, tables = logBytes-level.Bytes, tables+level.Tables
	}
	if tables == 0 {
		con.Printf("No tables yet, and so no filters: writes stay in the log until a memtable\nis full, or until kvctl compact.\n\n")
	} else {
		printLevels(con, &r.Stats)
		con.Printf("\n")
		printFilters(con, &r.Stats)
		con.Printf("\n")
	}
	facts := [][]string{{"On disk", fmt.Sprintf("%s, of which %s is the log", render.Bytes(r.DiskBytes), render.Bytes(logBytes))}}
	if b := r.Blobs; b.Files > 0 {
		facts = append(facts, []string{"Large values", fmt.Sprintf("%s in %s, of which about %s is dead", render.Bytes(b.Bytes), render.Counted(b.Files, "blob file"), render.Bytes(b.DeadBytes))})
	}
	if r.HistoryBytes > 0 {
		facts = append(facts, []string{"History", render.Bytes(r.HistoryBytes) + " of flushed logs"})
	}
	if con.Keyring != nil {
		facts = append(facts, []string{"Encryption", describeEncryption(r.Encryption)})
	}
	if r.RangeDeletes > 0 {
		facts = append(facts, []string{"Range deletes", render.Count(r.RangeDeletes) + " still to be applied"})
	}
	lookups := []string{"Lookups", fmt.Sprintf("%s, which took %s and %s", render.Count(r.Gets), render.Counted(r.BlockReads, "block read"), render.Counted(r.CacheHits, "cache hit"))}
	switch r.Counters {
	case countersOfNobody:
		why := "none from a live writer"
		if r.WriterOpen {
			why = "a writer has the store open, and has left none yet"
		}
		facts = append(facts, []string{"Counters", why + "; --probe N measures the filters now"})
	case countersOfProbe:
		facts = append(facts, []string{"Counters", "of this command's own lookups of absent keys"}, lookups)
	case countersOfWriter:
		facts = append(facts, []string{"Counters", fmt.Sprintf("the writer's, from its Open until %s ago", r.CountersAge.Round(time.Second))}, lookups)
		facts = append(facts, writerFacts(con, &r.Stats)...)
	}
	con.PrintTable("ll", nil, facts)
}

func describeEncryption(s tamis.EncryptionStats) string {
	switch {
	case !s.Encrypted:
		return "none; kvctl compact with the key encrypts the store"
	case s.PlainBytes+s.OldKeyBytes == 0:
		return "all is under the first key"
	}
	return fmt.Sprintf("%s is still plain, and %s under an old key; kvctl compact rewrites all but history", render.Bytes(s.PlainBytes), render.Bytes(s.OldKeyBytes))
}

func writerFacts(con *console.Console, s *tamis.Stats) [][]string {
	var stalls tamis.Stall
	for _, stall := range []tamis.Stall{s.Stalls.MemtableSlowdowns, s.Stalls.MemtableStops, s.Stalls.Level0Slowdowns, s.Stalls.Level0Stops, s.Stalls.Reservations} {
		stalls.Count, stalls.Time = stalls.Count+stall.Count, stalls.Time+stall.Time
	}
	w, memory, readers := s.Writes, s.Memory, s.Readers
	facts := [][]string{
		{"Writes", fmt.Sprintf("%s, amplified %.1f times; %s", render.Bytes(w.UserBytes), w.Amplification, render.Counted(w.LogSyncs, "sync"))},
		{"Flushes", fmt.Sprintf("%s, in %s", render.Count(w.Flushes.Count), render.Duration(w.Flushes.Time))},
		{"Compactions", fmt.Sprintf("%s, in %s; %s pending", render.Count(w.Compactions.Count), render.Duration(w.Compactions.Time), render.Bytes(s.PendingCompactionBytes))},
		{"Manifest", render.Bytes(w.ManifestBytes) + " written"},
		{"Stalls", fmt.Sprintf("%s, for %s", render.Count(stalls.Count), render.Duration(stalls.Time))},
		{"Memory", fmt.Sprintf("%s memtables, %s filters and indexes, %s cache", render.Bytes(memory.MemtableBytes), render.Bytes(memory.FilterAndIndexBytes), render.Bytes(memory.CacheBytes))},
	}
	if readers.Snapshots+readers.Iterators > 0 {
		facts = append(facts, []string{"Readers", fmt.Sprintf("%s and %s, the oldest open for %s; they pin %s", render.Counted(readers.Snapshots, "snapshot"),
			render.Counted(readers.Iterators, "iterator"), render.Duration(readers.Oldest), render.Bytes(readers.MemtableBytes+readers.ObsoleteBytes))})
	}
	if readers.Snapshots+readers.Iterators == 0 && readers.ObsoleteBytes > 0 {
		facts = append(facts, []string{"Readers", "listeners and other processes hold " + render.Bytes(readers.ObsoleteBytes)})
	}
	if s.LastError != "" {
		facts = append(facts, []string{"Last error", s.LastErrorTime.Format(time.DateTime) + " " + con.Paint(console.Red, escape.Text([]byte(s.LastError)))})
	}
	if len(s.DamagedTables) > 0 {
		names := escape.Text([]byte(strings.Join(s.DamagedTables, ", ")))
		facts = append(facts, []string{"Damaged", con.Paint(console.Red, names) + "; run kvctl check"})
	}
	if s.WritesRefused {
		facts = append(facts, []string{"State", con.Paint(console.Red, "writes are refused until I/O works again")})
	}
	return facts
}
