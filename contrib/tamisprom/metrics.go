package tamisprom

import (
	"strconv"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/tamisdb/tamis"
)

const (
	counter = prometheus.CounterValue
	gauge   = prometheus.GaugeValue
)

// Sums over levels, and quotients of counters such as write amplification, are
// left to queries, which can take them over any span of time.
var metrics = []metric{
	single(counter, "gets_total", "Point lookups.",
		func(s *tamis.Stats) float64 { return float64(s.Gets) }),
	single(counter, "block_reads_total", "Data blocks and large values that point lookups fetched from files.",
		func(s *tamis.Stats) float64 { return float64(s.BlockReads) }),
	single(counter, "cache_hits_total", "Data blocks and large values that point lookups found in the cache.",
		func(s *tamis.Stats) float64 { return float64(s.CacheHits) }),

	byLevel(counter, "filter_checks_total", "Times that a point lookup asked a table's filter.",
		func(l *tamis.LevelStats) float64 { return float64(l.Filter.Checks) }),
	byLevel(counter, "filter_skips_total", "Filter checks that said no. Each is a read saved.",
		func(l *tamis.LevelStats) float64 { return float64(l.Filter.Skips) }),
	byLevel(counter, "filter_false_positives_total", "Filter checks that said maybe in vain. Each is a read wasted.",
		func(l *tamis.LevelStats) float64 { return float64(l.Filter.FalsePositives) }),
	byLevel(gauge, "filter_expected_false_positive_ratio", "Share of absent keys that the filters should let through.",
		func(l *tamis.LevelStats) float64 { return l.Filter.ExpectedRate }),
	byLevel(gauge, "filter_fill_ratio", "Share of the filters' bits that are set.",
		func(l *tamis.LevelStats) float64 { return l.Filter.FillRatio }),
	byLevel(gauge, "filter_size_bytes", "Size of the filters.",
		func(l *tamis.LevelStats) float64 { return float64(l.Filter.Bytes) }),
	byLevel(gauge, "filter_size_per_key_bytes", "Size of the filters for each key in them. Times 8, it is bits a key.",
		func(l *tamis.LevelStats) float64 { return l.Filter.BitsPerKey / 8 }),
	byLevel(gauge, "filter_build_seconds", "Time that it took to build the present filters.",
		func(l *tamis.LevelStats) float64 { return l.Filter.BuildTime.Seconds() }),
	single(counter, "filter_prefix_skips_total", "Tables that prefix filters spared scans.",
		func(s *tamis.Stats) float64 { return float64(s.PrefixSkips) }),

	byLevel(gauge, "tables", "Live tables.",
		func(l *tamis.LevelStats) float64 { return float64(l.Tables) }),
	byLevel(gauge, "table_keys", "Keys in live tables, tombstones included. A key counts once in each table that has it.",
		func(l *tamis.LevelStats) float64 { return float64(l.Keys) }),
	byLevel(gauge, "table_size_bytes", "Size of the live tables.",
		func(l *tamis.LevelStats) float64 { return float64(l.Bytes) }),
	single(gauge, "blob_files", "Live blob files, which hold the large values.",
		func(s *tamis.Stats) float64 { return float64(s.Blobs.Files) }),
	single(gauge, "blob_size_bytes", "Size of the live blob files.",
		func(s *tamis.Stats) float64 { return float64(s.Blobs.Bytes) }),
	single(gauge, "blob_dead_bytes", "About how much of the blob files is values that no reader can see.",
		func(s *tamis.Stats) float64 { return float64(s.Blobs.DeadBytes) }),
	single(counter, "blob_written_bytes_total", "The part of background_written_bytes_total that went to blob files.",
		func(s *tamis.Stats) float64 { return float64(s.Blobs.WrittenBytes) }),
	single(gauge, "history_size_bytes", "Size of the flushed logs that are kept for the change feed.",
		func(s *tamis.Stats) float64 { return float64(s.HistoryBytes) }),
	single(gauge, "encryption_plain_bytes", "Size of the files that a store with a keyring has not encrypted yet.",
		func(s *tamis.Stats) float64 { return float64(s.Encryption.PlainBytes) }),
	single(gauge, "encryption_old_key_bytes", "Size of the files that are under a key other than the keyring's first.",
		func(s *tamis.Stats) float64 { return float64(s.Encryption.OldKeyBytes) }),
	single(gauge, "disk_usage_bytes", "Size of the logs and of all tables and blob files, live or obsolete.",
		func(s *tamis.Stats) float64 { return float64(s.DiskBytes) }),
	single(gauge, "pending_range_deletes", "Pieces of range deletes that are still to be applied to some data.",
		func(s *tamis.Stats) float64 { return float64(s.RangeDeletes) }),
	single(gauge, "pending_compaction_bytes", "By how much the levels are over their sizes.",
		func(s *tamis.Stats) float64 { return float64(s.PendingCompactionBytes) }),

	single(counter, "user_written_bytes_total", "Keys and values that the program wrote.",
		func(s *tamis.Stats) float64 { return float64(s.Writes.UserBytes) }),
	single(counter, "log_written_bytes_total", "Bytes written to the log.",
		func(s *tamis.Stats) float64 { return float64(s.Writes.LogBytes) }),
	single(counter, "log_syncs_total", "Syncs of the log.",
		func(s *tamis.Stats) float64 { return float64(s.Writes.LogSyncs) }),
	single(counter, "manifest_written_bytes_total", "Bytes written to the manifest and its edits files.",
		func(s *tamis.Stats) float64 { return float64(s.Writes.ManifestBytes) }),
	byWork("background_runs_total", "Flushes and compactions.",
		func(w tamis.WorkStats) float64 { return float64(w.Count) }),
	byWork("background_written_bytes_total", "Size of the files that flushes and compactions wrote.",
		func(w tamis.WorkStats) float64 { return float64(w.Bytes) }),
	byWork("background_seconds_total", "Time that flushes and compactions took.",
		func(w tamis.WorkStats) float64 { return w.Time.Seconds() }),
	byStall("stalls_total", "Times that writers were held back.",
		func(s tamis.Stall) float64 { return float64(s.Count) }),
	byStall("stall_seconds_total", "Time for which writers were held back.",
		func(s tamis.Stall) float64 { return s.Time.Seconds() }),

	labelled(gauge, "memory_usage_bytes", "Memory that counts against the budget.", func(s *tamis.Stats, emit emitter) {
		emit(float64(s.Memory.MemtableBytes), "memtables")
		emit(float64(s.Memory.FilterAndIndexBytes), "filters_and_indexes")
		emit(float64(s.Memory.CacheBytes), "cache")
	}, "use"),
	single(gauge, "open_snapshots", "Open snapshots and transactions.",
		func(s *tamis.Stats) float64 { return float64(s.Readers.Snapshots) }),
	single(gauge, "open_iterators", "Open iterators.",
		func(s *tamis.Stats) float64 { return float64(s.Readers.Iterators) }),
	single(gauge, "oldest_reader_age_seconds", "How long the oldest snapshot, transaction or iterator has been open.",
		func(s *tamis.Stats) float64 { return s.Readers.Oldest.Seconds() }),
	single(gauge, "pinned_memtable_bytes", "Flushed memtables that only iterators still use.",
		func(s *tamis.Stats) float64 { return float64(s.Readers.MemtableBytes) }),
	single(gauge, "obsolete_table_bytes", "Replaced tables and blob files that wait for readers to end.",
		func(s *tamis.Stats) float64 { return float64(s.Readers.ObsoleteBytes) }),

	single(gauge, "writes_refused", "1 while I/O has failed and the store is trying to resume, else 0.", func(s *tamis.Stats) float64 {
		if s.WritesRefused {
			return 1
		}
		return 0
	}),
	single(gauge, "damaged_tables", "Tables and blob files that compaction has found damaged, and works around.",
		func(s *tamis.Stats) float64 { return float64(len(s.DamagedTables)) }),
	single(gauge, "last_error_timestamp_seconds", "Unix time of the last error in background work, or 0.", func(s *tamis.Stats) float64 {
		if s.LastErrorTime.IsZero() {
			return 0
		}
		return float64(s.LastErrorTime.UnixMilli()) / 1e3
	}),
}

// A metric is a family of samples, and the way to read them from Stats.
type metric struct {
	desc *prometheus.Desc
	kind prometheus.ValueType
	read func(*tamis.Stats, emitter)
}

type emitter func(value float64, labels ...string)

func labelled(kind prometheus.ValueType, name, help string, read func(*tamis.Stats, emitter), labels ...string) metric {
	return metric{prometheus.NewDesc("tamis_"+name, help, labels, nil), kind, read}
}

func single(kind prometheus.ValueType, name, help string, value func(*tamis.Stats) float64) metric {
	return labelled(kind, name, help, func(s *tamis.Stats, emit emitter) { emit(value(s)) })
}

func byLevel(kind prometheus.ValueType, name, help string, value func(*tamis.LevelStats) float64) metric {
	return labelled(kind, name, help, func(s *tamis.Stats, emit emitter) {
		for number := range s.Levels {
			emit(value(&s.Levels[number]), strconv.Itoa(number))
		}
	}, "level")
}

func byWork(name, help string, value func(tamis.WorkStats) float64) metric {
	return labelled(counter, name, help, func(s *tamis.Stats, emit emitter) {
		emit(value(s.Writes.Flushes), "flush")
		emit(value(s.Writes.Compactions), "compaction")
	}, "work")
}

func byStall(name, help string, value func(tamis.Stall) float64) metric {
	return labelled(counter, name, help, func(s *tamis.Stats, emit emitter) {
		emit(value(s.Stalls.MemtableSlowdowns), "memtable", "slowdown")
		emit(value(s.Stalls.MemtableStops), "memtable", "stop")
		emit(value(s.Stalls.Level0Slowdowns), "level0", "slowdown")
		emit(value(s.Stalls.Level0Stops), "level0", "stop")
		emit(value(s.Stalls.Reservations), "reservation", "stop")
	}, "cause", "severity")
}
