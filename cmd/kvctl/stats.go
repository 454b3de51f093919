package main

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
	"github.com/tamisdb/tamis/internal/storedir"
)

// Whose counters a report has.
const (
	countersOfNobody = "none"
	countersOfWriter = "writer"
	countersOfProbe  = "probe"
)

type statsReport struct {
	Counters    string        `json:"counters"`
	CountersAge time.Duration `json:"counters_age_ns,omitempty"`
	WriterOpen  bool          `json:"writer_open"`
	tamis.Stats
}

func newStats(con *console) *cobra.Command {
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
		Args: argsOfUse,
	}
	var probes uint64
	cmd.Flags().Var(whole[uint64]{&probes, maxWhole}, "probe", "measure the filters by looking up `N` absent keys")
	asJSON := jsonFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		report := statsReport{Counters: countersOfNobody}
		err := con.withReader(args[0], func(db *tamis.DB) (err error) {
			if probes > 0 {
				report.Counters, err = countersOfProbe, con.probe(cmd.Context(), db, args[0], probes)
			}
			report.Stats = db.Stats()
			return err
		})
		if err != nil {
			return err
		}
		report.WriterOpen, err = con.directory(args[0]).WriterPresent()
		if err != nil {
			con.warnf("cannot tell whether a writer has the store open: %v", err)
		}
		if probes == 0 {
			if err := report.takeWritersCounters(con.directory(args[0])); err != nil {
				con.warnf("%v", err)
			}
		}
		if *asJSON {
			return con.printJSON(report)
		}
		con.printStats(&report)
		return nil
	}
	return cmd
}

// probe looks up keys that sort just after some table's first, so that each table's filter is asked.
func (con *console) probe(ctx context.Context, db *tamis.DB, dir string, n uint64) error {
	m, err := con.readManifest(dir)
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
func (r *statsReport) takeWritersCounters(dir storedir.Dir) error {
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
	*r = statsReport{countersOfWriter, max(time.Since(info.ModTime()), 0), true, live}
	return nil
}

func (c *console) printStats(r *statsReport) {
	logBytes, tables := r.DiskBytes-r.Readers.ObsoleteBytes-r.Blobs.Bytes-r.HistoryBytes, 0
	for _, level := range r.Levels {
		logBytes, tables = logBytes-level.Bytes, tables+level.Tables
	}
	if tables == 0 {
		c.printf("No tables yet, and so no filters: writes stay in the log until a memtable\nis full, or until kvctl compact.\n\n")
	} else {
		c.printLevels(&r.Stats)
		c.printf("\n")
		c.printFilters(&r.Stats)
		c.printf("\n")
	}
	facts := [][]string{{"On disk", fmt.Sprintf("%s, of which %s is the log", formatBytes(r.DiskBytes), formatBytes(logBytes))}}
	if b := r.Blobs; b.Files > 0 {
		facts = append(facts, []string{"Large values", fmt.Sprintf("%s in %s, of which about %s is dead", formatBytes(b.Bytes), counted(b.Files, "blob file"), formatBytes(b.DeadBytes))})
	}
	if r.HistoryBytes > 0 {
		facts = append(facts, []string{"History", formatBytes(r.HistoryBytes) + " of flushed logs"})
	}
	if c.keyring != nil {
		facts = append(facts, []string{"Encryption", describeEncryption(r.Encryption)})
	}
	if r.RangeDeletes > 0 {
		facts = append(facts, []string{"Range deletes", formatCount(r.RangeDeletes) + " still to be applied"})
	}
	lookups := []string{"Lookups", fmt.Sprintf("%s, which took %s and %s", formatCount(r.Gets), counted(r.BlockReads, "block read"), counted(r.CacheHits, "cache hit"))}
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
		facts = append(facts, c.writerFacts(&r.Stats)...)
	}
	c.printTable("ll", nil, facts)
}

func describeEncryption(s tamis.EncryptionStats) string {
	switch {
	case !s.Encrypted:
		return "none; kvctl compact with the key encrypts the store"
	case s.PlainBytes+s.OldKeyBytes == 0:
		return "all is under the first key"
	}
	return fmt.Sprintf("%s is still plain, and %s under an old key; kvctl compact rewrites all but history", formatBytes(s.PlainBytes), formatBytes(s.OldKeyBytes))
}

func (c *console) writerFacts(s *tamis.Stats) [][]string {
	var stalls tamis.Stall
	for _, stall := range []tamis.Stall{s.Stalls.MemtableSlowdowns, s.Stalls.MemtableStops, s.Stalls.Level0Slowdowns, s.Stalls.Level0Stops, s.Stalls.Reservations} {
		stalls.Count, stalls.Time = stalls.Count+stall.Count, stalls.Time+stall.Time
	}
	w, memory, readers := s.Writes, s.Memory, s.Readers
	facts := [][]string{
		{"Writes", fmt.Sprintf("%s, amplified %.1f times; %s", formatBytes(w.UserBytes), w.Amplification, counted(w.LogSyncs, "sync"))},
		{"Flushes", fmt.Sprintf("%s, in %s", formatCount(w.Flushes.Count), formatDuration(w.Flushes.Time))},
		{"Compactions", fmt.Sprintf("%s, in %s; %s pending", formatCount(w.Compactions.Count), formatDuration(w.Compactions.Time), formatBytes(s.PendingCompactionBytes))},
		{"Manifest", formatBytes(w.ManifestBytes) + " written"},
		{"Stalls", fmt.Sprintf("%s, for %s", formatCount(stalls.Count), formatDuration(stalls.Time))},
		{"Memory", fmt.Sprintf("%s memtables, %s filters and indexes, %s cache", formatBytes(memory.MemtableBytes), formatBytes(memory.FilterAndIndexBytes), formatBytes(memory.CacheBytes))},
	}
	if readers.Snapshots+readers.Iterators > 0 {
		facts = append(facts, []string{"Readers", fmt.Sprintf("%s and %s, the oldest open for %s; they pin %s", counted(readers.Snapshots, "snapshot"),
			counted(readers.Iterators, "iterator"), formatDuration(readers.Oldest), formatBytes(readers.MemtableBytes+readers.ObsoleteBytes))})
	}
	if readers.Snapshots+readers.Iterators == 0 && readers.ObsoleteBytes > 0 {
		facts = append(facts, []string{"Readers", "listeners and other processes hold " + formatBytes(readers.ObsoleteBytes)})
	}
	if s.LastError != "" {
		facts = append(facts, []string{"Last error", s.LastErrorTime.Format(time.DateTime) + " " + c.paint(red, escape([]byte(s.LastError)))})
	}
	if len(s.DamagedTables) > 0 {
		names := escape([]byte(strings.Join(s.DamagedTables, ", ")))
		facts = append(facts, []string{"Damaged", c.paint(red, names) + "; run kvctl check"})
	}
	if s.WritesRefused {
		facts = append(facts, []string{"State", c.paint(red, "writes are refused until I/O works again")})
	}
	return facts
}
