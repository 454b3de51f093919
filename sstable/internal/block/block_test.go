package block_test

import (
	"bytes"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tamisdb/tamis/bloom"
	"github.com/tamisdb/tamis/entry"
	"github.com/tamisdb/tamis/internal/testkit"
	"github.com/tamisdb/tamis/sstable/internal/block"
)

// fill builds one block, and returns it with the number of entries that it took.
func fill(b *block.Builder, entries []entry.Entry, hash func([]byte) uint64) ([]byte, int) {
	n := 0
	for n < len(entries) && b.Add(&entries[n], hash(entries[n].Key)) {
		n++
	}
	return b.Finish(nil), n
}

func TestMatchesASortedList(t *testing.T) {
	oneHash := func([]byte) uint64 { return 7 }
	for name, shape := range testkit.Shapes {
		for _, hash := range []func([]byte) uint64{bloom.Hash, oneHash} {
			random := testkit.Rand(1)
			var builder block.Builder
			var r block.Reader
			for rest := testkit.Sorted(testkit.Writes(random, shape, 500)); len(rest) > 0; {
				data, n := fill(&builder, rest, hash)
				entries := rest[:n]
				rest = rest[n:]
				require.True(t, builder.Empty())
				require.LessOrEqual(t, len(data), block.MaxBytes, name)
				require.True(t, len(rest) == 0 || len(data) > block.MaxBytes/2, "%s: a block of %d bytes", name, len(data))
				require.True(t, r.Reset(data))
				require.Equal(t, n, r.Len())
				for i := range entries {
					require.True(t, r.Load(i))
					testkit.RequireSame(t, &entries[i], &r.Entry, name)
					for _, key := range [][]byte{entries[i].Key, shape.Probe(random)} {
						require.Equal(t, testkit.Position(entries, key), r.Search(key), "%q", key)
						testkit.RequireSame(t, testkit.Lookup(entries, key, entry.MaxSeq), find(t, &r.Block, key, hash(key)), name)
					}
				}
			}
		}
	}
}

func find(t *testing.T, b *block.Block, key []byte, hash uint64) *entry.Entry {
	value, version, outcome := b.Find(key, hash)
	require.NotEqual(t, block.Malformed, outcome)
	if outcome == block.Absent {
		return nil
	}
	return &entry.Entry{Key: key, Value: value, Version: version}
}

func TestAnOversizedEntrySitsAlone(t *testing.T) {
	for _, large := range []entry.Entry{{Key: bytes.Repeat([]byte("k"), 64<<10)}, {Key: []byte("k"), Value: make([]byte, 70_000)}} {
		var builder block.Builder
		_, n := fill(&builder, []entry.Entry{{}, large}, bloom.Hash)
		require.Equal(t, 1, n)
		data, n := fill(&builder, []entry.Entry{large, {Key: []byte("z")}}, bloom.Hash)
		require.Equal(t, 1, n)
		var b block.Block
		require.True(t, b.Parse(data))
		testkit.RequireSame(t, &large, find(t, &b, large.Key, bloom.Hash(large.Key)))
	}
}

func TestMalformedEntriesAreNotTakenForAbsent(t *testing.T) {
	const header = "\x01\x00\x00\x00\x00" // one entry, no prefix, hash byte 0
	for what, rest := range map[string]string{
		"offset past the end": "\x09\x00\x01k\x00",
		"key past the end":    "\x00\x00\x09k\x00",
		"no tag":              "\x00\x00\x01k",
		"unfinished tag":      "\x00\x00\x01k\x80",
		"unknown kind":        "\x00\x00\x01k\x03",
		"short expiry":        "\x00\x00\x01k\x081234567",
	} {
		var r block.Reader
		require.True(t, r.Reset([]byte(header+rest)), what)
		require.False(t, r.Load(0), what)
		_, _, outcome := r.Find([]byte("k"), 0)
		require.Equal(t, block.Malformed, outcome, what)
	}
}

func FuzzBlock(f *testing.F) {
	for _, shape := range []string{"short", "integer"} {
		entries := testkit.Sorted(testkit.Writes(testkit.Rand(1), testkit.Shapes[shape], 6))
		data, _ := fill(new(block.Builder), entries, bloom.Hash)
		f.Add(data, entries[3].Key)
	}
	f.Add([]byte("\xff\xff\xff\xff"), []byte{})
	f.Fuzz(func(t *testing.T, data, key []byte) {
		testkit.AllocatesAtMost(t, 8, data, func() {
			var r block.Reader
			if !r.Reset(data) {
				return
			}
			r.Find(key, bloom.Hash(key))
			if at := r.Search(key); at < r.Len() && r.Load(at) && bytes.Compare(r.Entry.Key, key) < 0 {
				t.Fatalf("a search for %q stopped at %q", key, r.Entry.Key)
			}
			for i := range r.Len() {
				if value, ok := r.Value(i); ok != r.Load(i) || ok && !bytes.Equal(value, r.Entry.Value) {
					t.Fatalf("Value and Load differ on entry %d", i)
				}
			}
		})
	})
}

func TestAStrippedBlockIsRestored(t *testing.T) {
	for name, shape := range testkit.Shapes {
		var b block.Builder
		for _, e := range testkit.Sorted(testkit.Writes(testkit.Rand(1), shape, 200)) {
			if !b.Add(&e, bloom.Hash(e.Key)) {
				break
			}
		}
		data := b.Finish(nil)
		stripped, restored := block.Strip(nil, data), make([]byte, len(data))
		var r block.Restorer
		require.True(t, r.Restore(restored, stripped), name)
		require.Equal(t, data, restored, name)
		require.False(t, r.Restore(restored[1:], stripped), name)
		for at := range min(len(stripped), 300) {
			require.False(t, r.Restore(restored, stripped[:at]), name)
			wrong := bytes.Clone(stripped)
			wrong[at] ^= 0x81
			require.NotPanics(t, func() { r.Restore(restored, wrong) }, name)
		}
	}
}
