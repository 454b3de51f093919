package rigs

import (
	"bytes"
	"fmt"
	"io/fs"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tamisdb/tamis"
	"github.com/tamisdb/tamis/internal/faultfs"
	"github.com/tamisdb/tamis/internal/testkit"
)

// The flip rig's tables are small. This one has a filter and an index of several
// pages, which a store with little memory reads one at a time.
func TestDamageInALargeTable(t *testing.T) {
	const keys, pageBytes = 2000, 4 << 10
	key := func(i int) []byte { return fmt.Appendf(nil, "%c%0100d", 'a'+2*i/keys, i) } // long separators
	original := faultfs.NewDisk()
	db := open(t, storeDir, tamis.Options{FS: original, Filter: tamis.FilterOptions{BitsPerKey: 48}})
	var values [keys][]byte
	for i := range values {
		values[i] = page(i)[:200]
		require.NoError(t, db.Put(key(i), values[i], tamis.Buffered))
	}
	require.NoError(t, db.Close())
	path := storeFiles(t, original, ".sst")[0]
	data, rng := testkit.ReadFile(t, original, path), newRand(1, 0)

	try := func(when string, damaged []byte) {
		disk := original.Kill()
		testkit.WriteFile(t, disk, path, damaged)
		for _, memory := range []int64{64 << 10, 16 * mib} {
			db := open(t, storeDir, tamis.Options{FS: disk, ReadOnly: true, MemoryBytes: memory})
			for i, want := range values {
				if got, err := db.Get(key(i)); err != nil {
					requireDamage(t, err, path, when)
				} else if !bytes.Equal(want, got) {
					require.FailNow(t, "a wrong value", "of key %d, %s", i, when)
				}
			}
			it, n := db.Iter(tamis.Range{}), 0
			for _, got := range it.All() {
				require.True(t, n < keys && bytes.Equal(values[n], got), "entry %d of a scan is wrong, %s", n, when)
				n++
			}
			if err := it.Close(); err != nil || n < keys {
				requireDamage(t, err, path, "a scan "+when)
			}
			requireDamage(t, db.Check(t.Context()), path, "Check "+when)
			require.NoError(t, db.Close())
		}
	}
	for end := len(data); end >= pageBytes; end -= pageBytes {
		if inTail := len(data)-end < depth(3, 8, 8)*pageBytes; !inTail && rng.IntN(depth(200, 40, 1)) > 0 {
			continue
		}
		at, damaged := end-1-rng.IntN(pageBytes), bytes.Clone(data)
		damaged[at] ^= 1 << rng.IntN(8)
		try(fmt.Sprint("with a bit flipped at ", at), damaged)
		totals.flips.Add(1)
		if depth(true, false, false) {
			continue
		}
		clear(damaged[end-pageBytes : end])
		try(fmt.Sprint("with a page of zeros before ", end), damaged)
	}
	try("cut in half", data[:len(data)/2])
	try("with no bytes", nil)
}

func TestBitFlipsInABackup(t *testing.T) {
	db := open(t, storeDir, tamis.Options{FS: faultfs.NewDisk()})
	putNumbered(t, db, 0, 20, tamis.Buffered)
	var backup bytes.Buffer
	require.NoError(t, db.Backup(t.Context(), &backup))
	for at := range backup.Len() {
		disk, damaged := faultfs.NewDisk(), bytes.Clone(backup.Bytes())
		damaged[at] ^= 1 << (at % 8)
		err := tamis.Restore(t.Context(), bytes.NewReader(damaged), storeDir, keyed(tamis.Options{FS: disk, MemoryBytes: mib}))
		require.ErrorIs(t, err, tamis.ErrCorrupt, "byte %d", at)
		_, err = tamis.Open(storeDir, keyed(tamis.Options{FS: disk, MustExist: true}))
		require.ErrorIs(t, err, fs.ErrNotExist, "byte %d", at)
		totals.flips.Add(1)
	}
}
