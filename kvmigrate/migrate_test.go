package main

import (
	"bytes"
	"context"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tamisdb/tamis"
	"github.com/tamisdb/tamis/internal/bucket"
	"github.com/tamisdb/tamis/internal/interrupt"
	"github.com/tamisdb/tamis/kvmigrate/internal/source"
)

func TestClosedStore(t *testing.T) {
	for engine := range engines {
		t.Run(engine, func(t *testing.T) {
			old := closedStore(t, engine, numbered(0, 1000))
			for _, lock := range glob(t, old, "LOCK") {
				require.NoError(t, os.Remove(lock)) // as in a backup; it must not come back
			}
			require.Equal(t, numbered(0, 1000), dataOf(t, engine, migrated(t, old)))
			_, stdout, err := migrate(t, old)
			require.NoError(t, err)
			require.Contains(t, stdout, "Copied 1,000 keys from the "+libraryOf(engine)+" store")
		})
	}
}

func TestEmptyStore(t *testing.T) {
	for engine := range engines {
		t.Run(engine, func(t *testing.T) {
			require.Empty(t, read(t, migrated(t, closedStore(t, engine, nil), "--accept", "empty-buckets")))
		})
	}
}

func TestKilledWriter(t *testing.T) {
	actAsWriter(t)
	for engine := range engines {
		t.Run(engine, func(t *testing.T) {
			old := closedStore(t, engine, numbered(0, 500))
			kill := startWriter(t, engine, old)
			err := run(t.Context(), []string{old, t.TempDir()}, io.Discard, io.Discard)
			require.ErrorContains(t, err, "another process has it open")
			kill()
			require.Equal(t, numbered(0, 1000), dataOf(t, engine, migrated(t, old)))
		})
	}
}

func TestDamagedTable(t *testing.T) {
	for engine, pattern := range map[string]string{"Badger": "*.sst", "Pebble": "*.sst", "Pebble v1": "*.sst", "goleveldb": "*.ldb"} {
		for name, change := range map[string]func([]byte) []byte{
			"flipped": flipMiddle,
			"cut":     func(data []byte) []byte { return data[:len(data)/2] },
		} {
			t.Run(engine+"/"+name, func(t *testing.T) {
				old := closedStore(t, engine, numbered(0, 1000))
				edit(t, old, pattern, change)
				requireRefused(t, old, "cannot read the "+libraryOf(engine)+" store")
			})
		}
	}
}

func TestCutManifest(t *testing.T) {
	for _, engine := range []string{"Badger", "Pebble", "Pebble v1", "goleveldb"} {
		t.Run(engine, func(t *testing.T) {
			old := closedStore(t, engine, numbered(0, 300))
			edit(t, old, "MANIFEST*", func(data []byte) []byte { return data[:len(data)-3] })
			requireRefused(t, old, `damaged-log: 1, first at "MANIFEST`)
		})
	}
}

func TestKeysThatDoNotFit(t *testing.T) {
	longest := strings.Repeat("k", 64<<10)
	inBucket := string(bucket.Nest(nil, "b")) + "key"
	old := closedStore(t, "goleveldb", contents{"": "empty", longest: "fits", longest + "k": "does not", inBucket: "raw"})
	requireRefused(t, old, "too-large: 1, first at \"kkk", "bucket-space: 1", "--accept bucket-space,too-large")
	_, _, err := migrate(t, old, "--accept", "too-large")
	require.ErrorContains(t, err, "no store was made")
	_, stdout, err := migrate(t, old, "--accept", "too-large", "--accept", "bucket-space")
	require.NoError(t, err)
	require.Contains(t, stdout, "too-large: 1")
	db := migrated(t, old, "--accept", "too-large,bucket-space")
	require.Equal(t, contents{"": "empty", longest: "fits", inBucket: "raw"}, read(t, db))
}

func TestSecretFile(t *testing.T) {
	secret := filepath.Join(t.TempDir(), "secret")
	require.NoError(t, os.WriteFile(secret, []byte(strings.Repeat("07", 32)), 0o600))
	newDir, _, err := migrate(t, closedStore(t, "Pebble", numbered(0, 10)), "--secret-file", secret)
	require.NoError(t, err)
	_, err = tamis.Open(newDir, nil)
	require.ErrorIs(t, err, tamis.ErrKey)
	keyring, err := tamis.NewKeyring(bytes.Repeat([]byte{7}, 32))
	require.NoError(t, err)
	db, err := tamis.Open(newDir, &tamis.Options{Keyring: keyring})
	require.NoError(t, err)
	defer db.Close()
	require.Equal(t, numbered(0, 10), read(t, db))
}

// interruptAt ends a context when a step is announced.
type interruptAt struct {
	step   string
	cancel context.CancelCauseFunc
}

func (i interruptAt) Write(line []byte) (int, error) {
	if bytes.HasPrefix(line, []byte(i.step)) {
		i.cancel(interrupt.Err)
	}
	return len(line), nil
}

func TestInterruptLeavesNoStore(t *testing.T) {
	old := closedStore(t, "Badger", numbered(0, 200))
	for _, step := range []string{"Opening", "Copying", "Comparing"} {
		existing := t.TempDir()
		for _, newDir := range []string{filepath.Join(existing, "missing"), existing} {
			ctx, cancel := context.WithCancelCause(t.Context())
			err := run(ctx, []string{old, newDir}, io.Discard, interruptAt{step, cancel})
			require.ErrorIs(t, err, interrupt.Err, step)
			require.DirExists(t, existing)
			require.Empty(t, glob(t, existing, "*"), step)
		}
	}
}

func TestCompareFindsEachDifference(t *testing.T) {
	old, err := source.Open(t.Context(), closedStore(t, "goleveldb", contents{"b": "1", "d": "2"}), "")
	require.NoError(t, err)
	defer old.Close()
	for want, change := range map[string]func(*tamis.DB) error{
		`"a" is only in the new`: func(db *tamis.DB) error { return db.Put([]byte("a"), nil) },
		`"e" is only in the new`: func(db *tamis.DB) error { return db.Put([]byte("e"), nil) },
		`"b" is missing`:         func(db *tamis.DB) error { return db.Delete([]byte("b")) },
		`"d" is missing`:         func(db *tamis.DB) error { return db.Delete([]byte("d")) },
		`"b" has another value`:  func(db *tamis.DB) error { return db.Put([]byte("b"), nil) },
		`"b" has another expiry`: func(db *tamis.DB) error { return db.Put([]byte("b"), []byte("1"), tamis.TTL(time.Hour)) },
	} {
		m := migration{newDir: t.TempDir(), stderr: io.Discard}
		db, err := tamis.Open(m.newDir, nil)
		require.NoError(t, err)
		require.NoError(t, db.Put([]byte("b"), []byte("1")))
		require.NoError(t, db.Put([]byte("d"), []byte("2")))
		require.NoError(t, change(db))
		require.NoError(t, db.Close())
		require.ErrorContains(t, m.compare(t.Context(), old, 2), want)
	}
}

func TestOtherDirectoriesAreNamed(t *testing.T) {
	for want, files := range map[string]contents{
		"is a RocksDB store":      {"CURRENT": "MANIFEST-000005\n", "OPTIONS-000007": "[Version]\n  rocksdb_version=7.8.3\n"},
		"cannot read the Pebble":  {"CURRENT": "MANIFEST-000001\n", "OPTIONS-000003": "[Version]\n  pebble_version=0.1\n"},
		"holds no Badger, Pebble": {"MANIFEST": "include README\n"},
	} {
		dir := t.TempDir()
		for name, text := range files {
			require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
		}
		requireRefused(t, dir, want)
	}
	old := closedStore(t, "bbolt", numbered(0, 1))
	requireRefused(t, filepath.Dir(old), "name that: "+old)
	newDir, _, err := migrate(t, old)
	require.NoError(t, err)
	requireRefused(t, newDir, "is a Tamis store already")
	requireRefused(t, filepath.Join(newDir, "MANIFEST"), "is not a bbolt file")
}

func TestBadArguments(t *testing.T) {
	old := closedStore(t, "goleveldb", numbered(0, 1))
	taken := filepath.Dir(old)
	free := filepath.Join(t.TempDir(), "new")
	link := filepath.Join(t.TempDir(), "link")
	require.NoError(t, os.Symlink(old, link))
	before := fingerprint(t, taken)
	for _, tc := range []struct {
		want string
		args []string
	}{
		{"kvmigrate OLD NEWDIR", []string{old}},
		{"unknown flag", []string{"--force", old, free}},
		{`no loss is called "all"`, []string{"--accept", "all", old, free}},
		{"--secret-file is empty", []string{"--secret-file=", old, free}},
		{"no use for --log-dir", []string{"--log-dir", taken, old, free}},
		{"no such file", []string{old + "x", free}},
		{"needs an empty directory", []string{old, taken}},
		{"must lie outside", []string{old, old}},
		{"must lie outside", []string{old, filepath.Join(link, "a", "b")}},
	} {
		require.ErrorContains(t, run(t.Context(), tc.args, io.Discard, io.Discard), tc.want)
	}
	require.Equal(t, before, fingerprint(t, taken))
	require.NoDirExists(t, free)
}
