package main

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/syndtr/goleveldb/leveldb"
	"github.com/syndtr/goleveldb/leveldb/comparer"
	"github.com/syndtr/goleveldb/leveldb/opt"
	"github.com/syndtr/goleveldb/leveldb/storage"
)

// noTables fails every flush.
type noTables struct{ storage.Storage }

func (n noTables) Create(file storage.FileDesc) (storage.Writer, error) {
	if file.Type == storage.TypeTable {
		return nil, errors.New("no tables")
	}
	return n.Storage.Create(file)
}

func TestLevelDBStoppedDuringAFlush(t *testing.T) {
	old := t.TempDir()
	files, err := storage.OpenFile(old, false)
	require.NoError(t, err)
	db, err := leveldb.Open(noTables{files}, &opt.Options{WriteBuffer: 1000})
	require.NoError(t, err)
	want := contents{"a": strings.Repeat("1", 600), "b": strings.Repeat("2", 600)}
	for key, value := range want {
		require.NoError(t, db.Put([]byte(key), []byte(value), nil))
	}
	_ = db.Close() // it may report the flush
	require.NoError(t, files.Close())
	require.Len(t, glob(t, old, "*.log"), 2)
	require.Equal(t, want, read(t, migrated(t, old)))
}

func TestLevelDBFlushedJournalIsIgnored(t *testing.T) {
	old := t.TempDir()
	require.NoError(t, fillLevelDB(t, old, nil, contents{"a": "1", "b": "1"}).Close())
	path := glob(t, old, "*.log")[0]
	flushed, err := os.ReadFile(path)
	require.NoError(t, err)
	require.NoError(t, fillLevelDB(t, old, nil, contents{"a": "2"}).Close())
	require.NoError(t, os.WriteFile(path, flushed, 0o600))
	require.Equal(t, contents{"a": "2", "b": "1"}, read(t, migrated(t, old)))
}

func TestLevelDBTornJournalIsNoLossButADamagedOneIs(t *testing.T) {
	old := t.TempDir()
	require.NoError(t, fillLevelDB(t, old, nil, numbered(0, 1000)).Close())
	edit(t, old, "*.log", func(data []byte) []byte { return data[:len(data)-3] })
	require.Len(t, read(t, migrated(t, old)), 999)

	edit(t, old, "*.log", flipMiddle)
	requireRefused(t, old, "damaged-log: 1", filepath.Base(glob(t, old, "*.log")[0]))
	require.Less(t, len(read(t, migrated(t, old, "--accept", "damaged-log"))), 999)
}

type renamedComparer struct{ comparer.Comparer }

func (renamedComparer) Name() string { return "mine" }

func TestLevelDBCustomOrder(t *testing.T) {
	old := t.TempDir()
	require.NoError(t, fillLevelDB(t, old, &opt.Options{Comparer: renamedComparer{comparer.DefaultComparer}}, nil).Close())
	requireRefused(t, old, "custom order", "mine")
}
