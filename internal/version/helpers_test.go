package version_test

import (
	"bytes"
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tamisdb/tamis/entry"
	"github.com/tamisdb/tamis/internal/manifest"
	"github.com/tamisdb/tamis/internal/testkit"
	"github.com/tamisdb/tamis/internal/tombstone"
	"github.com/tamisdb/tamis/internal/version"
	"github.com/tamisdb/tamis/sstable"
)

const last = version.LastLevel

type tables = []*version.Table

func key(n int) []byte { return fmt.Appendf(nil, "%07d", n) }

func keyRange(from, to int) entry.Range { return entry.Range{Start: key(from), End: key(to)} }

// table has no file. Its keys are from smallest to largest, both included.
func table(id uint64, smallest, largest int) *version.Table {
	info := sstable.Info{Smallest: key(smallest), Largest: key(largest), Entries: 10, Keys: 10}
	return version.NewTable(manifest.Table{ID: id, Bytes: 1000, Info: info})
}

// row returns tables of five keys each, ten apart, numbered from 1.
func row(count int) (all tables) {
	for i := range count {
		all = append(all, table(uint64(i+1), 10*i, 10*i+4))
	}
	return all
}

func versionOf(levels version.Levels) *version.Version {
	return version.New(&version.Edit{Added: levels, Flushed: 1_000_000})
}

func fragment(from, to int, seq uint64) tombstone.Fragment {
	return tombstone.Fragment{Range: keyRange(from, to), Seq: seq}
}

func setOf(fragments ...tombstone.Fragment) (set tombstone.Set) {
	for _, f := range fragments {
		set = set.With(f)
	}
	return set
}

// A file is a table's bytes. It counts its reads, and can fail them.
type file struct {
	data   []byte
	reads  int
	broken bool
}

func (f *file) ReadAt(p []byte, offset int64) (int, error) {
	f.reads++
	if f.broken {
		return 0, testkit.ErrInjected
	}
	return bytes.NewReader(f.data).ReadAt(p, offset)
}

// written returns a table that holds the entries.
func written(t *testing.T, id uint64, entries []entry.Entry) (*version.Table, *file) {
	t.Helper()
	var buffer bytes.Buffer
	w := sstable.NewWriter(&buffer, sstable.WriterOptions{BitsPerKey: 10})
	for _, e := range testkit.Sorted(slices.Clone(entries)) {
		require.NoError(t, w.Add(&e))
	}
	info, err := w.Finish()
	require.NoError(t, err)
	f := &file{data: buffer.Bytes()}
	table := version.NewTable(manifest.Table{ID: id, Bytes: w.Size(), Info: info})
	table.Reader = sstable.NewReader(f, table.Bytes, sstable.ReaderOptions{})
	return table, f
}

// writes returns one write of each key from one up to another. A put has 200 bytes.
func writes(from, to int, v entry.Version) (entries []entry.Entry) {
	for n := from; n < to; n++ {
		e := entry.Entry{Key: key(n), Version: v}
		if v.Kind == entry.Put {
			e.Value = make([]byte, 200)
		}
		entries = append(entries, e)
	}
	return entries
}

func puts(from, to int, seq uint64) []entry.Entry { return writes(from, to, entry.Version{Seq: seq}) }
