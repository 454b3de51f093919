package sstable_test

import (
	"bytes"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tamisdb/tamis/entry"
	"github.com/tamisdb/tamis/internal/testkit"
	"github.com/tamisdb/tamis/internal/workload"
	"github.com/tamisdb/tamis/sstable"
)

const sharedText = `","status":"active","region":"eu-west-1","tier":3}`

// entryShape is the benchmark's entry, with more bytes that do not compress.
type entryShape struct {
	valueBytes         int // 0: sharedText
	keyTail, valueHead int
	numbered, expiring bool
}

func (s entryShape) entries(prefix string, n int) (entries []entry.Entry) {
	r, plain := testkit.Rand(1), workload.Shape{Prefix: prefix, ValueBytes: s.valueBytes}
	for i := range n {
		e := entry.Entry{Key: plain.AppendKey(nil, uint64(i)), Value: testkit.Noise(r, s.valueHead)}
		if s.valueBytes > 0 {
			e.Value = plain.AppendValue(e.Value, e.Key, 0)
		} else {
			e.Value = append(e.Value, sharedText...)
		}
		e.Key = append(e.Key, testkit.Noise(r, s.keyTail)...)
		if s.numbered {
			e.Seq = r.Uint64N(1 << 30)
		}
		if s.expiring {
			e.Expiry = r.Int64()
		}
		entries = append(entries, e)
	}
	slices.SortFunc(entries, func(a, b entry.Entry) int { return bytes.Compare(a.Key, b.Key) })
	return entries
}

// storedBytes returns what an entry takes in the data blocks, and the blocks for each entry.
func storedBytes(t *testing.T, prefix []byte, entries []entry.Entry) (size, blocks float64) {
	w, key := sstable.NewWriter(io.Discard, sstable.WriterOptions{Compress: true}), bytes.Clone(prefix)
	for _, e := range entries {
		key = append(key[:len(prefix)], e.Key...)
		e.Key = key
		if err := w.Add(&e); err != nil {
			t.Fatal(err)
		}
	}
	info, err := w.Finish()
	require.NoError(t, err)
	return float64(info.DataBytes) / float64(info.Entries), float64(info.Blocks) / float64(info.Entries)
}

func TestASharedPrefixDoesNotSpoilCompression(t *testing.T) {
	noise := testkit.Noise(testkit.Rand(1), 200)
	for _, shape := range []entryShape{
		{valueBytes: 100}, {valueBytes: 16}, {valueBytes: 32}, {valueBytes: 400}, {valueHead: 40},
		{valueBytes: 100, keyTail: 32}, {valueBytes: 100, valueHead: 100}, {valueBytes: 100, numbered: true, expiring: true},
	} {
		entries := shape.entries("", 1000)
		plain, _ := storedBytes(t, nil, entries)
		for n := 200; n > 0; n -= 200 / testkit.Scaled(50) {
			size, _ := storedBytes(t, []byte(strings.Repeat("p", n)), entries)
			require.InEpsilon(t, plain, size, 0.05, "%+v behind %d letters", shape, n)
			size, blocks := storedBytes(t, noise[:n], entries)
			// Each block holds its prefix once.
			require.InEpsilon(t, plain, size-blocks*float64(n), 0.05, "%+v behind %d random bytes", shape, n)
		}
	}
}

func TestBytesThatDoNotCompressCostOnlyThemselves(t *testing.T) {
	for _, valueBytes := range []int{100, 400, 0} {
		ownBytes := func(shape entryShape) float64 {
			size, blocks := storedBytes(t, nil, shape.entries("", 1000))
			if valueBytes == 0 { // each block holds the shared text once
				size -= blocks * float64(len(sharedText))
			}
			return size
		}
		plain := ownBytes(entryShape{valueBytes: valueBytes})
		check := func(shape entryShape, added int) {
			const literalTag = 1
			assert.Less(t, ownBytes(shape), 1.05*(plain+float64(added+literalTag)), "%+v", shape)
		}
		check(entryShape{valueBytes: valueBytes, numbered: true}, 4)
		check(entryShape{valueBytes: valueBytes, numbered: true, expiring: true}, 12)
		for n := 200; n > 0; n -= 200 / testkit.Scaled(50) {
			check(entryShape{valueBytes: valueBytes, keyTail: n}, n)
			check(entryShape{valueBytes: valueBytes, valueHead: n}, n)
		}
	}
}

func TestTheBenchmarksEntriesStaySmall(t *testing.T) {
	size, _ := storedBytes(t, nil, entryShape{valueBytes: 100}.entries("", 6000))
	require.Less(t, size, 71.0)
}

func BenchmarkWriter(b *testing.B) {
	for name, entries := range map[string][]entry.Entry{
		"plain":    entryShape{valueBytes: 100}.entries("", 50_000),
		"prefix":   entryShape{valueBytes: 100}.entries("tenant-0042/orders/by-customer-x", 50_000),
		"expiring": entryShape{valueBytes: 100, numbered: true, expiring: true}.entries("", 50_000),
		"head":     entryShape{valueBytes: 100, valueHead: 100}.entries("", 50_000),
		"noise":    entryShape{valueBytes: 16, valueHead: 400}.entries("", 50_000),
	} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				w := sstable.NewWriter(io.Discard, sstable.WriterOptions{Compress: true, BitsPerKey: 10})
				for i := range entries {
					_ = w.Add(&entries[i]) // Finish has the error too
				}
				_, err := w.Finish()
				require.NoError(b, err)
				b.ReportMetric(float64(w.Size())/float64(len(entries)), "B/entry")
			}
			b.ReportMetric(float64(b.Elapsed())/float64(b.N*len(entries)), "ns/entry")
		})
	}
}
