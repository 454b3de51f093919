package tamis_test

import (
	"bytes"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tamisdb/tamis"
	"github.com/tamisdb/tamis/archive"
	"github.com/tamisdb/tamis/internal/admin"
	"github.com/tamisdb/tamis/internal/faultfs"
	"github.com/tamisdb/tamis/internal/seal"
	"github.com/tamisdb/tamis/internal/storedir"
	"github.com/tamisdb/tamis/internal/testkit"
	"github.com/tamisdb/tamis/vfs"
)

func secretKey(n int) []byte { return noise(-n, 32) }

func keyring(t testing.TB, numbers ...int) *tamis.Keyring {
	var keys [][]byte
	for _, n := range numbers {
		keys = append(keys, secretKey(n))
	}
	k, err := tamis.NewKeyring(keys...)
	require.NoError(t, err)
	return k
}

func dirWithKey(t testing.TB, fs vfs.FS, path string, n int) storedir.Dir {
	ring, err := seal.NewRing(secretKey(n))
	require.NoError(t, err)
	return storedir.Dir{FS: fs, Path: path, Keys: ring}
}

func allFiles(t testing.TB, fs vfs.FS) map[string][]byte {
	files := map[string][]byte{}
	for _, path := range testkit.Files(t, fs, storeDir, "") {
		files[path] = testkit.ReadFile(t, fs, path)
	}
	return files
}

// The plants are in every key, value and bound. No codec can take a first occurrence out.
const keyPlant, valuePlant = "K3y#Pl@nt", "V4lu3#Pl@nt"

func plantedKey(i int) []byte { return fmt.Appendf(nil, "%s%05d", keyPlant, i) }

func plantedValue(i int) []byte {
	return append([]byte(valuePlant), bytes.Repeat(noise(i, 20), 1+i%3*150)...)
}

// A search looks at all that is written, and notes the kinds of file that had a plant.
type search struct {
	mu           sync.Mutex
	kinds, found map[string]bool
}

func (s *search) see(kind string, data []byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.kinds[kind] = true
	if bytes.Contains(data, []byte(keyPlant)) || bytes.Contains(data, []byte(valuePlant)) {
		s.found[kind] = true
	}
}

// writeByEveryPath also reads each result back.
func writeByEveryPath(t *testing.T, opts tamis.Options) *search {
	const keys = 600
	s, ctx, disk := &search{kinds: map[string]bool{}, found: map[string]bool{}}, t.Context(), faultfs.NewDisk()
	var failing atomic.Bool
	opts.FS = faultfs.Wrap(disk, func(op faultfs.Op) error {
		if op.Kind == faultfs.Write && filepath.Base(op.Name) != storedir.LockName && len(op.Data) > 0 {
			s.see(strings.TrimLeft(strings.TrimSuffix(filepath.Base(op.Name), ".tmp"), "0123456789."), op.Data)
		}
		if op.Kind == faultfs.Link {
			return os.ErrPermission // so that a checkpoint copies
		}
		if op.Kind == faultfs.Sync && failing.Swap(false) {
			return fmt.Errorf("an error that quotes %s", keyPlant)
		}
		return nil
	})
	requireWhole := func(dir string) {
		db := openStoreAt(t, dir, opts)
		for i := 10; i < keys; i++ {
			value, err := db.Get(plantedKey(i))
			require.NoError(t, err, dir)
			require.Equal(t, plantedValue(i), value, dir)
		}
		require.Equal(t, keys-10, countIn(t, db, tamis.Range{}), dir)
		require.NoError(t, db.Check(ctx), dir)
		require.NoError(t, db.Close())
	}

	db, archiveDir := openStore(t, opts), t.TempDir()
	for i := range keys {
		require.NoError(t, db.Put(plantedKey(i), plantedValue(i), tamis.Durability(i%3)))
		if i%200 == 100 {
			require.NoError(t, db.Flush())
			require.NoError(t, errorOf(archive.Save(ctx, db, archive.Dir(archiveDir))))
		}
	}
	require.NoError(t, db.DeleteRange(tamis.Range{Start: plantedKey(0), End: plantedKey(10)}))
	require.NoError(t, errorOf(archive.Save(ctx, db, archive.Dir(archiveDir))))
	reader := opts
	reader.ReadOnly = true
	require.NoError(t, openStore(t, reader).Checkpoint("reader's checkpoint"))
	source := storedir.Dir{FS: opts.FS, Path: storeDir}
	if opts.Keyring != nil {
		source = dirWithKey(t, opts.FS, storeDir, 1)
	}
	require.NoError(t, errorOf(admin.Repair(ctx, source, "repaired")))
	failing.Store(true)
	require.Error(t, db.Put(plantedKey(10), plantedValue(10)))
	time.Sleep(time.Minute) // it resumes, and leaves its counters
	require.NoError(t, db.Compact(ctx, tamis.Range{}))
	require.NoError(t, db.Checkpoint("checkpoint"))
	var backup bytes.Buffer
	require.NoError(t, db.Backup(ctx, &backup))
	require.NoError(t, db.Close())

	s.see("backup", backup.Bytes())
	for _, path := range testkit.Files(t, vfs.OS(), archiveDir, "") {
		s.see("archive "+strings.Split(filepath.Base(path), "_")[1], testkit.ReadFile(t, vfs.OS(), path))
	}
	opts.MemoryBytes, opts.MemtableBytes = 64<<10, 0
	require.NoError(t, tamis.Restore(ctx, &backup, "restored", &opts))
	require.NoError(t, archive.Restore(ctx, archive.Dir(archiveDir), time.Time{}, "from the archive", &opts))
	require.NoError(t, tamis.Load(ctx, "loaded", &opts, func(put func(key, value []byte, opts ...tamis.WriteOption) error) (err error) {
		for i := 10; i < keys && err == nil; i++ {
			err = put(plantedKey(i), plantedValue(i))
		}
		return err
	}))
	for _, dir := range []string{storeDir, "reader's checkpoint", "repaired", "checkpoint", "restored", "from the archive", "loaded"} {
		requireWhole(dir)
	}
	return s
}

func TestNothingReachesTheDiskInTheClear(t *testing.T) {
	for name, opts := range map[string]tamis.Options{
		"default options": {KeepChangesBytes: muchHistory},
		"no compression":  {KeepChangesBytes: muchHistory, Compression: tamis.NoCompression, MemtableBytes: 64 << 10},
		"Zstd and Ribbon": {KeepChangesBytes: muchHistory, Compression: tamis.Zstd, LargeValueBytes: -1, Filter: tamis.FilterOptions{Policy: tamis.FilterRibbon}},
	} {
		runOnFakeClock(t, name, func(t *testing.T) {
			opts.Keyring = keyring(t, 1)
			require.Empty(t, writeByEveryPath(t, opts).found)
		})
	}
	runOnFakeClock(t, "the search finds them in each kind of plain file", func(t *testing.T) {
		s := writeByEveryPath(t, tamis.Options{KeepChangesBytes: muchHistory})
		require.Equal(t, s.kinds, s.found)
		for _, kind := range []string{"log", "sst", "blob", "edits", "MANIFEST", "UNFINISHED", "STATS", "run", "backup", "archive base", "archive changes"} {
			require.True(t, s.found[kind], kind)
		}
	})
}

// A filter has no plant, but would tell of a guessed key. Among sealed bytes it would stand out by its few set bits.
func TestFiltersAreSealed(t *testing.T) {
	for keys, wantZeros := range map[*tamis.Keyring]bool{nil: true, keyring(t, 1): false} {
		fs := vfs.NewMem()
		db := openStore(t, tamis.Options{FS: fs, Keyring: keys, Filter: tamis.FilterOptions{BitsPerKey: 64, Policy: tamis.FilterUniform}})
		putNumbered(t, db, 2000, scatteredKey, 0)
		require.NoError(t, db.Flush())
		table := testkit.ReadFile(t, fs, testkit.Files(t, fs, storeDir, tableSuffix)[0])
		filter := table[len(table)-8000 : len(table)-4000]
		require.Equal(t, wantZeros, bytes.Count(filter, []byte{0}) > len(filter)/64)
	}
}

func TestAWrongKeyChangesNothing(t *testing.T) {
	disk, ctx := faultfs.NewDisk(), t.Context()
	db := openStore(t, tamis.Options{FS: disk, Keyring: keyring(t, 1)})
	putNumbered(t, db, 10, orderedKey, 10)
	require.NoError(t, db.Flush())
	putPairs(t, db, "a=1")
	var backup bytes.Buffer
	require.NoError(t, db.Backup(ctx, &backup))
	backups := archive.Dir(t.TempDir())
	require.NoError(t, errorOf(archive.Save(ctx, db, backups)))
	crashed := disk.Kill()
	require.NoError(t, db.Close())
	for _, fs := range []vfs.FS{disk, crashed} {
		before := allFiles(t, fs)
		for _, keys := range []*tamis.Keyring{nil, keyring(t, 2, 3)} {
			opts := tamis.Options{FS: fs, Keyring: keys}
			calls{
				"Open":            errorOf(tamis.Open(storeDir, &opts)),
				"ReadOnly":        errorOf(tamis.Open(storeDir, &tamis.Options{FS: fs, Keyring: keys, ReadOnly: true})),
				"Restore":         tamis.Restore(ctx, bytes.NewReader(backup.Bytes()), "new", &opts),
				"archive.Restore": archive.Restore(ctx, backups, time.Time{}, "new", &opts),
				"Repair":          errorOf(admin.Repair(ctx, dirWithKey(t, fs, storeDir, 2), "new")),
			}.requireAll(t, tamis.ErrKey, "is encrypted")
		}
		require.Equal(t, before, allFiles(t, fs))
		require.ErrorIs(t, errorOf(fs.Stat("new")), os.ErrNotExist)
	}
	require.NoError(t, errorOf(archive.Points(ctx, backups)))
	require.NoError(t, archive.Prune(ctx, backups, time.Now()))
}

func TestEncryptingAndRotating(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const keys, valueBytes = 300, 200
		ctx, backups := t.Context(), archive.Dir(t.TempDir())
		opts := tamis.Options{FS: vfs.NewMem(), MemtableBytes: 8 << 10, LargeValueBytes: 1000}
		db := openStore(t, opts)
		putNumbered(t, db, keys, orderedKey, valueBytes)
		putNumbered(t, db, 20, scatteredKey, 2000)
		require.NoError(t, db.Compact(ctx, tamis.Range{}))
		require.Zero(t, db.Stats().Encryption)
		require.NoError(t, errorOf(archive.Save(ctx, db, backups)))
		for _, step := range []struct {
			ring  []int
			stale func(tamis.EncryptionStats) int64
		}{
			{[]int{1}, func(s tamis.EncryptionStats) int64 { return s.PlainBytes }},
			{[]int{2, 1}, func(s tamis.EncryptionStats) int64 { return s.OldKeyBytes }},
		} {
			opts.Keyring = keyring(t, step.ring...)
			db = reopenStore(t, db, opts)
			all := dataOnDisk(t, opts.FS)
			require.Equal(t, all, step.stale(db.Stats().Encryption))

			// A restart in the middle does not end it in silence.
			require.NoError(t, db.Compact(ctx, keysFromTo(0, keys/2)))
			left := step.stale(db.Stats().Encryption)
			require.True(t, 0 < left && left < all)
			require.NoError(t, db.Close())
			if len(step.ring) > 1 {
				_, err := tamis.Open(storeDir, &tamis.Options{FS: opts.FS, Keyring: keyring(t, step.ring[0])})
				require.ErrorIs(t, err, tamis.ErrKey)
			}
			db = openStore(t, opts)
			require.Equal(t, left, step.stale(db.Stats().Encryption))

			require.NoError(t, db.Compact(ctx, tamis.Range{}))
			require.Equal(t, tamis.EncryptionStats{Encrypted: true}, db.Stats().Encryption)
			point, err := archive.Save(ctx, db, backups)
			require.NoError(t, err)
			require.True(t, point.Full)
			opts.Keyring = keyring(t, step.ring[0])
			db = reopenStore(t, db, opts)
			dir := fmt.Sprint("restored ", step.ring)
			require.NoError(t, archive.Restore(ctx, backups, time.Time{}, dir, &opts))
			for _, db := range []*tamis.DB{db, openStoreAt(t, dir, opts)} {
				requireNumbered(t, db, keys, orderedKey, valueBytes)
				requireNumbered(t, db, 20, scatteredKey, 2000)
				require.NoError(t, db.Check(ctx))
			}
		}
	})
}

func TestKeptHistoryNeedsItsOldKey(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		opts := tamis.Options{FS: vfs.NewMem(), KeepChangesBytes: muchHistory}
		db := openStore(t, opts)
		var positions []tamis.Position
		for i, ring := range [][]int{{1}, {2, 1}} {
			putPairs(t, db, fmt.Sprint("k=", i))
			positions = append(positions, positionOf(db))
			opts.Keyring = keyring(t, ring...)
			db = reopenStore(t, db, opts)
		}
		putPairs(t, db, "k=2")
		require.NoError(t, db.Compact(t.Context(), tamis.Range{}))
		requireChanges(t, db, tamis.Position{}, "k=0", "k=1", "k=2")
		stats := db.Stats().Encryption
		require.Positive(t, stats.PlainBytes)
		require.Positive(t, stats.OldKeyBytes)

		opts.Keyring = keyring(t, 2)
		db = reopenStore(t, db, opts)
		require.NoError(t, db.Check(t.Context()))
		requireChanges(t, db, positions[1], "k=2")
		_, err := changesBetween(t.Context(), db, tamis.Range{}, positions[0], positionOf(db))
		require.ErrorIs(t, err, tamis.ErrKey)
		require.ErrorIs(t, err, tamis.ErrTooOld)
	})
}

func TestAKeyNeverShows(t *testing.T) {
	key := secretKey(1)
	given := bytes.Clone(key)
	keys, err := tamis.NewKeyring(given)
	require.NoError(t, err)
	clear(given)
	var logged bytes.Buffer
	opts := tamis.Options{FS: vfs.NewMem(), Keyring: keys}
	db := reopenStore(t, openStore(t, opts), tamis.Options{FS: opts.FS, Keyring: keyring(t, 1)})
	slog.New(slog.NewJSONHandler(&logged, nil)).Info("", "keys", keys)
	stats, err := json.Marshal(db.Stats())
	require.NoError(t, err)
	_, wrongErr := tamis.Open(storeDir, &tamis.Options{FS: opts.FS, ReadOnly: true, Keyring: keyring(t, 2)})
	_, lengthErr := tamis.NewKeyring(key, key[1:])
	require.ErrorIs(t, lengthErr, tamis.ErrInvalid)
	shown := fmt.Sprintf("%v %+v %#v %x %+v %#v %s %s %v %v", keys, *keys, keys, keys, opts, opts, &logged, stats, wrongErr, lengthErr)
	for _, form := range []string{string(key[:6]), hex.EncodeToString(key[:6]), strings.Trim(fmt.Sprintf("%d", key[:4]), "[]"), fmt.Sprintf("%#x, %#x, %#x", key[0], key[1], key[2])} {
		require.NotContains(t, shown, form)
	}
	require.ErrorIs(t, errorOf(tamis.NewKeyring()), tamis.ErrInvalid)
	require.ErrorIs(t, errorOf(tamis.Open("other", &tamis.Options{FS: opts.FS, Keyring: new(tamis.Keyring)})), tamis.ErrInvalid)
}

func TestEncryptionCostsCachedAndAbsentKeysNothing(t *testing.T) {
	fs := countedTables()
	db := openStore(t, tamis.Options{FS: fs, Keyring: keyring(t, 1), Filter: tamis.FilterOptions{BitsPerKey: 40}})
	putNumbered(t, db, 2000, scatteredKey, 100)
	require.NoError(t, db.Flush())
	requireNumbered(t, db, 2000, scatteredKey, 100)
	present, absent, buffer := scatteredKey(1), scatteredKey(-1), make([]byte, 0, 100)
	require.Zero(t, readsDuring(fs, func() {
		require.Zero(t, testing.AllocsPerRun(100, func() {
			_, _ = db.AppendValue(buffer, present)
			_, _ = db.AppendValue(buffer, absent)
		}))
	}))
}

func TestStatsCountAManifestUnderAnOldKey(t *testing.T) {
	opts := tamis.Options{FS: vfs.NewMem(), Keyring: keyring(t, 1)}
	require.NoError(t, openStore(t, opts).Close())
	opts.Keyring = keyring(t, 2, 1)
	reader := openStore(t, tamis.Options{FS: opts.FS, Keyring: opts.Keyring, ReadOnly: true})
	require.Positive(t, reader.Stats().Encryption.OldKeyBytes)
	require.Zero(t, openStore(t, opts).Stats().Encryption.OldKeyBytes)
	require.NoError(t, reader.Refresh())
	require.Zero(t, reader.Stats().Encryption.OldKeyBytes)
}
