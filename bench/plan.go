package main

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/tamisdb/tamis/bench/internal/results"
	"github.com/tamisdb/tamis/internal/workload"
)

// A figure is a kind of row. A scenario's name and a figure make a row's ID.
type figure string

const (
	figFill          figure = "fill"
	figStall         figure = "stall"
	figOpen          figure = "open"
	figWriteAmp      figure = "write-amp"
	figSpaceAmp      figure = "space-amp"
	figAbsent        figure = "get-absent"
	figPresent       figure = "get-present"
	figPresent2      figure = "get-present-2"
	figAbsentReads   figure = "reads-absent"
	figPresentReads  figure = "reads-present"
	figScan          figure = "scan"
	figSeek          figure = "seek"
	figResident      figure = "resident"
	figPeakResident  figure = "resident-peak"
	figSynced1       figure = "put-synced-1"
	figSynced32      figure = "put-synced-32"
	figBusyAbsent    figure = "busy-absent"
	figBusyPresent   figure = "busy-present"
	figBusyScan      figure = "busy-scan"
	figBusyPut       figure = "busy-put"
	figPacedPut      figure = "paced-put"
	figSlowestBatch  figure = "slowest-batch"
	figPeakDirectory figure = "directory-peak"
	figPeakTables    figure = "tables-peak"
	figManifest      figure = "manifest"
	figMany          figure = "get-many"

	figColdAbsent       figure = "cold-absent"
	figColdAbsentReads  figure = "cold-reads-absent"
	figColdPresent      figure = "cold-present"
	figColdPresentReads figure = "cold-reads-present"
	figColdMany         figure = "cold-many"
	figColdSeek         figure = "cold-seek"
	figColdSeekBytes    figure = "cold-seek-bytes"
	figColdScan         figure = "cold-scan"

	// Each of these stands for a row for each of the percentiles.
	figAbsentTail  figure = "tail-absent"
	figPresentTail figure = "tail-present"
	figPutTail     figure = "tail-put"
)

var percentiles = []float64{50, 99, 99.9}

func (f figure) at(percentile float64) figure { return figure(fmt.Sprintf("%s-p%g", f, percentile)) }

func tails(kinds ...figure) []figure {
	var all []figure
	for _, kind := range kinds {
		for _, p := range percentiles {
			all = append(all, kind.at(p))
		}
	}
	return all
}

// descriptions returns each figure's row, without its ID and section.
func descriptions() map[figure]results.Row {
	rows := map[figure]results.Row{
		figFill:          {Title: "Fill until settled", Unit: "ns", Unsynced: true},
		figStall:         {Title: "Slowest 1,000 consecutive writes", Unit: "ms", Unsynced: true},
		figOpen:          {Title: "Open, with no log to replay", Unit: "ms"},
		figWriteAmp:      {Title: "Bytes written for a byte of data", Unit: "bytes"},
		figSpaceAmp:      {Title: "Disk bytes for a byte of data", Unit: "bytes"},
		figAbsent:        {Title: "Get, absent key", Unit: "ns"},
		figPresent:       {Title: "Get, present key", Unit: "ns"},
		figPresent2:      {Title: "Get, present key, two threads", Unit: "ns"},
		figAbsentReads:   {Title: "File reads for an absent key", Unit: "calls", Unmapped: true},
		figPresentReads:  {Title: "File reads for a present key", Unit: "calls", Unmapped: true},
		figScan:          {Title: "Full scan, an entry", Unit: "ns"},
		figSeek:          {Title: "Seek and read 50", Unit: "ns"},
		figResident:      {Title: "Resident memory after the reads", Unit: "MiB", Unmapped: true},
		figPeakResident:  {Title: "Peak resident memory, with the fill", Unit: "MiB", Unmapped: true},
		figSynced1:       {Title: "Synced put, one writer", Unit: "ns"},
		figSynced32:      {Title: "Synced put, 32 writers", Unit: "ns"},
		figBusyAbsent:    {Title: "Get, absent key, beside a writer", Unit: "ns", Unsynced: true},
		figBusyPresent:   {Title: "Get, present key, beside a writer", Unit: "ns", Unsynced: true},
		figBusyScan:      {Title: "Full scan, an entry, beside a paced writer", Unit: "ns", Unsynced: true},
		figBusyPut:       {Title: "That writer's put, beside the present gets", Unit: "ns", Unsynced: true},
		figPacedPut:      {Title: "The paced writer's time for a put, with its sleep", Unit: "ns", Unsynced: true},
		figSlowestBatch:  {Title: "Slowest batch", Unit: "ms", Unsynced: true},
		figPeakDirectory: {Title: "Peak directory over the uncompressed data", Unit: "times", Unmapped: true},
		figPeakTables:    {Title: "Peak tables and value files over those of the live data", Unit: "times", Unmapped: true},
		figManifest:      {Title: "The manifest's share of the bytes written", Unit: "%"},
		figMany:          {Title: "Present keys, 64 at a time, a key", Unit: "ns"},

		figColdAbsent:       {Title: "Cold get, absent key", Unit: "ns"},
		figColdAbsentReads:  {Title: "Cold get, absent key: file reads", Unit: "calls", Unmapped: true},
		figColdPresent:      {Title: "Cold get, present key", Unit: "ns"},
		figColdPresentReads: {Title: "Cold get, present key: file reads", Unit: "calls", Unmapped: true},
		figColdMany:         {Title: "Cold present keys, 64 at a time, a key", Unit: "ns"},
		figColdSeek:         {Title: "Cold seek and read 50", Unit: "ns"},
		figColdSeekBytes:    {Title: "Cold seek and read 50: from the disk", Unit: "bytes"},
		figColdScan:         {Title: "Cold long scan, an entry", Unit: "ns"},
	}
	for _, p := range percentiles {
		rows[figAbsentTail.at(p)] = results.Row{Title: fmt.Sprintf("Get, absent key, p%g", p), Unit: "ns"}
		rows[figPresentTail.at(p)] = results.Row{Title: fmt.Sprintf("Get, present key, p%g", p), Unit: "ns"}
		rows[figPutTail.at(p)] = results.Row{Title: fmt.Sprintf("Put, p%g", p), Unit: "ns", Unsynced: true}
	}
	for _, mix := range ycsbMixes {
		rows[mix.figure] = results.Row{Title: mix.title + ", two threads", Unit: "ns", Unsynced: mix.writePercent > 0}
	}
	return rows
}

// A filling is the way a scenario's entries get into its store.
type filling int

const (
	byPuts filling = iota
	byBatches
	byOverwriting // in batches, and then again by puts, which alone are timed
	byLoad
	byChurning // in batches, and then by random overwrites, which alone are timed
)

// A scenario is one store, and the rows that share it.
type scenario struct {
	name           string
	title          string
	shape          workload.Shape
	keys           func(base uint64) uint64
	filling        filling
	synced         bool
	cacheDivisor   int64          // above 0, the store gets only this part of the cache
	longLived      bool           // it takes minutes, so it is checked by a sample
	largeValues    bool           // the peers keep values apart from their keys
	smallMemtables bool           // cacheDivisor divides them too, since Tamis lends their room to the cache
	encrypted      bool           // only Tamis and Badger can take part
	usualEngines   []string       // if not nil, those that take part unless others are named
	writtenOnly    bool           // Tamis takes part once, with Written
	roles          []results.Role // who takes part; everyone if empty
	suites         map[string][]figure
}

var suiteNames = []string{"main", "ycsb", "tail", "shapes", "large", "scale", "load", "huge", "cold", "churn", "values", "encryption"}

var (
	longLivedEngines  = []string{"tamis", "tamis-written", "tamis-ribbon", "pebble", "rocksdb"}
	encryptingEngines = []string{"tamis-written", "tamis-encrypted", "badger"}
	largeValueEngines = []string{"tamis-written", "tamis-inline", "pebble", "rocksdb", "badger"}
)

func times(factor float64) func(uint64) uint64 {
	return func(base uint64) uint64 { return max(1, uint64(factor*float64(base))) }
}

// largeValueScenarios have about as many bytes for each size of value.
func largeValueScenarios() (all []scenario) {
	const keysOf16KiB = 0.03
	for _, size := range []struct {
		name, title string
		bytes       int
	}{{"4k", "4 KiB", 4 << 10}, {"16k", "16 KiB", 16 << 10}, {"1m", "1 MiB", 1 << 20}} {
		filled := scenario{
			name: "values-" + size.name, title: "Values of " + size.title, shape: workload.Shape{ValueBytes: size.bytes},
			keys: times(keysOf16KiB * (16 << 10) / float64(size.bytes)), largeValues: true, writtenOnly: true, usualEngines: largeValueEngines,
			suites: map[string][]figure{"values": {figFill, figPresent, figScan}},
		}
		churned := filled
		churned.name, churned.title, churned.filling = "churn-"+size.name, filled.title+", three random overwrites for each key", byChurning
		churned.suites = map[string][]figure{"values": {figFill, figWriteAmp, figPeakDirectory, figPeakTables}}
		all = append(all, filled, churned)
	}
	return all
}

func scenarios() []scenario {
	plain := workload.Shape{ValueBytes: 100}
	shapeRows := []figure{figFill, figAbsent, figPresent, figScan}
	shapes := map[string][]figure{"shapes": shapeRows}
	tailRows := tails(figAbsentTail, figPresentTail, figPutTail)
	ours := []results.Role{results.Ours}
	lsms := []results.Role{results.Ours, results.LSM}
	const longPrefix = "tenants/acme-industries/regions/europe-north/services/billing/invoices/archived/"
	return append([]scenario{
		{title: "Scattered keys", shape: plain, keys: times(1), suites: map[string][]figure{
			"main": {figAbsent, figPresent, figPresent2, figMany, figFill, figStall, figOpen, figScan, figSeek, "ycsb-a"},
			"ycsb": {"ycsb-a", "ycsb-b", "ycsb-c", "ycsb-d", "ycsb-e", "ycsb-f"},
			"tail": tailRows,
		}},
		// This store is filled only so that the engines that reuse their log files have some.
		{name: "synced", title: "Synced writes of 100-byte values", synced: true,
			shape: workload.Shape{Prefix: "~", Ordered: true, ValueBytes: 16 << 10}, keys: times(0.0125), filling: byBatches,
			suites: map[string][]figure{"main": {figSynced1, figSynced32}}},
		{name: "ordered", title: "Ordered fill", shape: workload.Shape{Ordered: true, ValueBytes: 100}, keys: times(0.5), suites: shapes},
		{name: "batched", title: "Batches of 1,000, and reads during heavy writes", shape: plain, keys: times(0.5), filling: byBatches,
			suites: map[string][]figure{"shapes": slices.Concat(shapeRows, []figure{figBusyAbsent, figBusyPresent, figBusyScan, figPacedPut, figBusyPut})}},
		{name: "overwrite", title: "Every key overwritten", shape: plain, keys: times(0.5), filling: byOverwriting, suites: shapes},
		{name: "long-keys", title: "Keys of 96 bytes that share 80", shape: workload.Shape{Prefix: longPrefix, ValueBytes: 100}, keys: times(0.5), suites: shapes},
		{name: "small-values", title: "Values of 16 bytes", shape: workload.Shape{ValueBytes: 16}, keys: times(1), suites: shapes},
		{name: "large", title: "A cache of an eighth the size", shape: plain, keys: times(5), cacheDivisor: 8, roles: lsms,
			suites: map[string][]figure{"large": slices.Concat([]figure{
				figAbsent, figPresent, figAbsentReads, figPresentReads, figWriteAmp, figSpaceAmp,
				figResident, figPeakResident, figFill, figStall, figOpen}, tailRows)}},
		{name: "scale-1", title: "Before growing", shape: plain, keys: times(1), roles: ours, suites: map[string][]figure{"scale": {figAbsent}}},
		{name: "scale-10", title: "Ten times the keys", shape: plain, keys: times(10), roles: ours, suites: map[string][]figure{"scale": {figAbsent}}},
		{name: "load-batches", title: "Batches of 1,000", shape: plain, keys: times(5), filling: byBatches, roles: ours, suites: map[string][]figure{"load": {figFill}}},
		{name: "load", title: "`tamis.Load`", shape: plain, keys: times(5), filling: byLoad, roles: ours, suites: map[string][]figure{"load": {figFill}}},
		{name: "huge", title: "A huge fill in batches of 1,000", shape: plain, keys: times(50), filling: byBatches,
			longLived: true, usualEngines: longLivedEngines, writtenOnly: true, roles: lsms,
			suites: map[string][]figure{
				"huge": {figFill, figWriteAmp, figSlowestBatch, figPeakDirectory, figManifest, figAbsentReads},
				"cold": coldFigures,
			}},
		{name: "churn", title: "Three random overwrites for each key, with a quarter of the cache", shape: plain, keys: times(4), filling: byChurning,
			longLived: true, usualEngines: longLivedEngines, cacheDivisor: 4, roles: lsms,
			suites: map[string][]figure{"churn": {figFill, figWriteAmp, figStall, figPeakDirectory, figPeakTables, figManifest}}},
		{name: "encrypted", title: "Encryption", shape: plain, keys: times(1), encrypted: true, writtenOnly: true, usualEngines: encryptingEngines,
			suites: map[string][]figure{"encryption": {figFill, figAbsent, figPresent, figScan}}},
		{name: "encrypted-uncached", title: "Encryption, with a sixteenth of the memory", shape: plain, keys: times(1), cacheDivisor: 16, smallMemtables: true,
			encrypted: true, writtenOnly: true, usualEngines: encryptingEngines,
			suites: map[string][]figure{"encryption": {figPresent, figPresentReads, figScan}}},
	}, largeValueScenarios()...)
}

var comparisons = []results.Comparison{
	{Title: "An absent key's time at ten times the keys, over its time before", Row: "scale-10/get-absent", Over: "scale-1/get-absent"},
	{Title: "The time of batched puts, over that of `tamis.Load`", Row: "load-batches/fill", Over: "load/fill"},
}

func (s *scenario) rowID(f figure) string { return path.Join(s.name, string(f)) }

// row describes one of the scenario's figures, without its section.
func (s *scenario) row(f figure) results.Row {
	row := descriptions()[f]
	row.ID = s.rowID(f)
	if (s.longLived || s.filling == byChurning) && f != figAbsentReads && !slices.Contains(coldFigures, f) {
		row.Unsynced = true // the promise sets the writer's pace and the log's size, and so every figure of the writes
	}
	if s.filling == byChurning && f == figFill {
		row.Title = "Overwrite until settled"
	}
	return row
}

// choose returns the scenario's figures that are in one of the suites and, if
// there are patterns, match one.
func (s *scenario) choose(suites, patterns []string) []figure {
	var chosen []figure
	for _, suite := range suites {
		for _, f := range s.suites[suite] {
			matches := func(pattern string) bool {
				matched, _ := path.Match(pattern, s.rowID(f)) // a bad pattern is reported as matching nothing
				return matched
			}
			if (len(patterns) == 0 || slices.ContainsFunc(patterns, matches)) && !slices.Contains(chosen, f) {
				chosen = append(chosen, f)
			}
		}
	}
	return chosen
}

// share returns the figures that e is to measure.
func (s *scenario) share(e engine, figures []figure) []figure {
	if len(s.roles) > 0 && !slices.Contains(s.roles, e.Role) || s.encrypted && !slices.Contains(encryptingEngines, e.Name) {
		return nil
	}
	if e.Role != results.Ours {
		return slices.DeleteFunc(slices.Clone(figures), func(f figure) bool { return f == figManifest })
	}
	if e.matters != nil && !e.matters(s, figures) || s.writtenOnly && e.Unsynced != results.Written {
		return nil
	}
	if s.writtenOnly || e.Unsynced == results.Buffered {
		return figures
	}
	// Tamis's second entry adds something only where the peers' promise matters.
	if slices.Equal(s.roles, []results.Role{results.Ours}) {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(figures), func(f figure) bool { return !s.row(f).Unsynced })
}

// named returns the item of a list that has a name, or an error with the choices.
func named[T any](kind, name string, list []T, nameOf func(T) string) (found T, err error) {
	var names []string
	for _, item := range list {
		if nameOf(item) == name {
			return item, nil
		}
		names = append(names, nameOf(item))
	}
	return found, fmt.Errorf("unknown %s %q: this build has %s", kind, name, strings.Join(names, ", "))
}

func engineNamed(name string) (engine, error) {
	return named("engine", name, engines(), func(e engine) string { return e.Name })
}
