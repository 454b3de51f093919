package main

import (
	"bytes"
	"math"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/dgraph-io/badger/v4"
	"github.com/stretchr/testify/require"
)

func TestBadgerExpiries(t *testing.T) {
	old := t.TempDir()
	db := openBadger(t, badgerOptions(old))
	future := time.Date(2200, 1, 1, 0, 0, 0, 0, time.UTC)
	setBadger(t, db, badger.NewEntry([]byte("past"), []byte("hidden")))
	for key, seconds := range map[string]uint64{"never": 0, "past": 1, "future": uint64(future.Unix()), "far": math.MaxUint64} {
		setBadger(t, db, &badger.Entry{Key: []byte(key), ExpiresAt: seconds})
	}
	require.NoError(t, db.Close())

	copied := migrated(t, old)
	require.Equal(t, contents{"never": "", "future": "", "far": ""}, read(t, copied))
	for key, want := range map[string]time.Time{"never": {}, "future": future, "far": time.Unix(0, math.MaxInt64)} {
		got, err := copied.Expiry([]byte(key))
		require.NoError(t, err)
		require.True(t, want.Equal(got), "%s expires at %v", key, got)
	}
}

func TestBadgerLosses(t *testing.T) {
	old := t.TempDir()
	db := openBadger(t, badgerOptions(old))
	setBadger(t, db, badger.NewEntry([]byte("meta"), []byte("m")).WithMeta(7))
	for _, key := range []string{"twice", "discarded", "deleted"} {
		setBadger(t, db, badger.NewEntry([]byte(key), []byte("1")))
	}
	setBadger(t, db, badger.NewEntry([]byte("twice"), []byte("2")))
	setBadger(t, db, badger.NewEntry([]byte("discarded"), []byte("2")).WithDiscard())
	require.NoError(t, db.Update(func(tx *badger.Txn) error { return tx.Delete([]byte("deleted")) }))
	merger := db.GetMergeOperator([]byte("merged"), func(a, b []byte) []byte { return append(a, b...) }, time.Hour)
	require.NoError(t, merger.Add([]byte("a")))
	require.NoError(t, merger.Add([]byte("b")))
	unmerged := filepath.Join(t.TempDir(), "copy")
	require.NoError(t, os.CopyFS(unmerged, os.DirFS(old)))
	merger.Stop()
	require.NoError(t, db.Close())

	requireRefused(t, unmerged, `user-meta: 1, first at "meta"`, `older-versions: 1, first at "twice"`, `merge-operands: 1, first at "merged"`)
	want := contents{"meta": "m", "twice": "2", "discarded": "2"}
	require.Equal(t, want, read(t, migrated(t, unmerged, "--accept", "user-meta,older-versions,merge-operands")))
	want["merged"] = "ab"
	require.Equal(t, want, read(t, migrated(t, old, "--accept", "user-meta,older-versions")))
}

func TestBadgerWithItsOwnVersionsAndMark(t *testing.T) {
	old := t.TempDir()
	db, err := badger.OpenManaged(badgerOptions(old).WithExternalMagic(5))
	require.NoError(t, err)
	tx := db.NewTransactionAt(1, true)
	require.NoError(t, tx.Set([]byte("a"), []byte("1")))
	require.NoError(t, tx.CommitAt(1<<63, nil))
	require.NoError(t, db.Close())
	require.Equal(t, contents{"a": "1"}, read(t, migrated(t, old)))
}

func TestBadgerLeftoversStay(t *testing.T) {
	old := closedStore(t, "Badger", numbered(0, 10))
	idle := openBadger(t, badgerOptions(old))
	crashed := filepath.Join(t.TempDir(), "copy")
	require.NoError(t, os.CopyFS(crashed, os.DirFS(old)))
	require.NoError(t, idle.Close())
	for name, data := range (contents{"000099.sst": "unfinished", "00099.mem": "", "000099.vlog": ""}) {
		require.NoError(t, os.WriteFile(filepath.Join(crashed, name), []byte(data), 0o600))
	}
	require.Equal(t, numbered(0, 10), read(t, migrated(t, crashed)))
}

func TestBadgerManifestCutBetweenRecords(t *testing.T) {
	old := closedStore(t, "Badger", numbered(0, 10))
	edit(t, old, "MANIFEST", func(data []byte) []byte { return data[:8] }) // its header
	requireRefused(t, old, `damaged-log: 1, first at "MANIFEST"`)
}

func TestBadgerBeforeV3(t *testing.T) {
	const v1Header, v2Header = "Bdgr\x00\x00\x00\x04", "Bdgr\x00\x00\x00\x07"
	for _, header := range []string{v1Header, v2Header} {
		old := t.TempDir()
		require.NoError(t, os.WriteFile(filepath.Join(old, "MANIFEST"), []byte(header), 0o600))
		requireRefused(t, old, "of Badger v1 or v2", "Load the backup")
	}
}

func TestBadgerEncrypted(t *testing.T) {
	old := t.TempDir()
	options := badgerOptions(old).WithEncryptionKey(bytes.Repeat([]byte{1}, 32)).WithIndexCacheSize(1 << 20)
	require.NoError(t, fillBadger(t, options, numbered(0, 10)).Close())
	requireRefused(t, old, "it is encrypted")
}

func TestBadgerValueLog(t *testing.T) {
	old, values := t.TempDir(), t.TempDir()
	require.NoError(t, fillBadger(t, badgerOptions(old).WithValueDir(values), numbered(0, 10)).Close())
	requireRefused(t, old, "--log-dir")
	before := fingerprint(t, values)
	require.Equal(t, numbered(0, 10), read(t, migrated(t, old, "--log-dir", values)))
	require.Equal(t, before, fingerprint(t, values))

	edit(t, values, "*.vlog", flipMiddle)
	_, _, err := migrate(t, old, "--log-dir", values)
	require.ErrorContains(t, err, "checksum mismatch")
}

func TestBadgerOverwritesAreNamedButNeedNoFlag(t *testing.T) {
	old := closedStore(t, "Badger", contents{"a": "1"})
	require.NoError(t, writeBadger(t, old, contents{"a": "2"}).Close())
	_, stdout, err := migrate(t, old)
	require.NoError(t, err)
	require.Contains(t, stdout, `older-versions: 1, first at "a"`)
}

func TestBadgerBannedNamespaces(t *testing.T) {
	old := t.TempDir()
	db := openBadger(t, badgerOptions(old).WithNamespaceOffset(0))
	const key = "\x00\x00\x00\x00\x00\x00\x00\x07key"
	setBadger(t, db, badger.NewEntry([]byte(key), []byte("1")))
	require.NoError(t, db.BanNamespace(7))
	require.NoError(t, db.Close())
	requireRefused(t, old, `banned-namespaces: 1, first at "7"`)
	require.Equal(t, contents{key: "1"}, read(t, migrated(t, old, "--accept", "banned-namespaces")))
}
