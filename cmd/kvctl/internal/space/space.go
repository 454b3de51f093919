// Package space finds the prefixes, buckets and keys that take a store's space.
//
// It first builds a tree of the places where keys branch, by a scan or from the tables'
// indexes. The tree keeps only what has a thousandth of the whole, so its size does not
// follow the store's. It then picks the branches that a person would call a prefix.
//
// It must not know how a report is printed.
package space

import (
	"cmp"
	"context"
	"errors"
	"math"
	"slices"

	"github.com/tamisdb/tamis"
)

const (
	// parts is the resolution: a group has at least one of so many parts of the whole.
	parts = 1000
	// scanKeys is how many keys a scan passes in a fraction of a second.
	scanKeys = 1_000_000
)

// Query says what to measure.
type Query struct {
	Range tamis.Range
	// Base is the bucket's prefix and the key prefix that the user has named. Groups lie below it.
	Base []byte
	// Limit is how many groups to keep, the largest ones.
	Limit int
	// Exact asks for a scan, however many keys there are.
	Exact bool
}

// Size is that of some keys. An estimate has no Keys.
type Size struct{ Bytes, Keys int64 }

// Kind is what makes some keys a group.
type Kind string

// The kinds of group.
const (
	Bucket Kind = "bucket"
	Prefix Kind = "prefix"
	Key    Kind = "key"
)

// Group is a bucket with those inside it, the keys with one prefix, or a single key.
type Group struct {
	Kind Kind
	// Stored is the store's own key or prefix. A bucket has that of its empty key.
	Stored []byte
	Size
	// Inside is the groups that are a part of this one, the largest first.
	Inside []*Group
}

// Usage is the answer to a Query.
type Usage struct {
	// Exact sizes are those of the live keys and values, before compression. The others estimate
	// the space in tables and blob files: with dead data, and without writes that are not flushed.
	Exact bool
	Size
	Groups []*Group
}

// Measure scans the range if that is quick or asked for, and otherwise estimates. The store must not change meanwhile.
func Measure(ctx context.Context, db *tamis.DB, q Query) (Usage, error) {
	onDisk, err := db.EstimateBytes(q.Range)
	if err != nil {
		return Usage{}, err
	}
	mostKeys := int64(scanKeys)
	// An estimate that is below the logs may miss most of the range. The memtables then bound the scan.
	if q.Exact || onDisk <= LogBytes(db.Stats()) {
		mostKeys = math.MaxInt64
	}
	usage, err := scan(ctx, db, q, mostKeys)
	if errors.Is(err, errTooManyKeys) {
		usage, err = estimate(ctx, db, q)
	}
	if err != nil {
		return Usage{}, err
	}
	usage.Groups = largest(usage.Groups, q.Limit)
	return usage, nil
}

// LogBytes returns the size of the logs whose writes no table has yet.
func LogBytes(s tamis.Stats) int64 {
	logs := s.DiskBytes - s.Blobs.Bytes - s.HistoryBytes - s.Readers.ObsoleteBytes
	for _, level := range s.Levels {
		logs -= level.Bytes
	}
	return logs
}

// largest keeps the limit largest groups at any depth, and sorts them. A group comes only after the one around it.
func largest(groups []*Group, limit int) []*Group {
	type candidate struct {
		group *Group
		list  *[]*Group // that it joins
	}
	var kept []*Group
	var waiting []candidate
	offer := func(groups []*Group, list *[]*Group) {
		for _, g := range groups {
			waiting = append(waiting, candidate{g, list})
		}
		slices.SortStableFunc(waiting, func(a, b candidate) int { return cmp.Compare(b.group.Bytes, a.group.Bytes) })
	}
	offer(groups, &kept)
	for ; limit > 0 && len(waiting) > 0; limit-- {
		next := waiting[0]
		waiting = waiting[1:]
		*next.list = append(*next.list, next.group)
		inside := next.group.Inside
		next.group.Inside = nil
		offer(inside, &next.group.Inside)
	}
	return kept
}

// A branch is one key, or all keys that share a prefix and differ right after it.
type branch struct {
	key    []byte // any of them
	shared int    // the length of the prefix
	single bool
	Size
	forks []branch // those that are large enough, in the order of keys
}

// matters reports whether some bytes are enough of a total to be a group.
func matters(bytes, total int64) bool { return bytes > 0 && bytes >= total/parts }
