package main

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
	bolt "go.etcd.io/bbolt"
)

func TestBoltBuckets(t *testing.T) {
	old := filepath.Join(t.TempDir(), "old.db")
	require.NoError(t, updateBolt(t, old, func(tx *bolt.Tx) {
		fillBucket(t, tx, contents{"a": "1", "z": ""}, "aaa")
		fillBucket(t, tx, contents{"a": "2"}, "aaa", "m")
		fillBucket(t, tx, contents{"a": "3"}, "b", "only buckets", "\x00\xff") // a shorter name comes first in Tamis
	}).Close())
	db := migrated(t, old)
	require.Len(t, read(t, db), 4)
	require.Equal(t, contents{"a": "1", "z": ""}, read(t, db.Bucket("aaa")))
	require.Equal(t, contents{"a": "2"}, read(t, db.Bucket("aaa").Bucket("m")))
	require.Equal(t, contents{"a": "3"}, read(t, db.Bucket("b").Bucket("only buckets").Bucket("\x00\xff")))
}

func TestBoltLosses(t *testing.T) {
	old := filepath.Join(t.TempDir(), "old.db")
	require.NoError(t, updateBolt(t, old, func(tx *bolt.Tx) {
		require.NoError(t, fillBucket(t, tx, contents{"a": "1"}, "users").SetSequence(9))
		fillBucket(t, tx, nil, "users", "none")
	}).Close())
	requireRefused(t, old, `bucket-sequences: 1, first at "/users"`, `empty-buckets: 1, first at "/users/none"`)
	db := migrated(t, old, "--accept", "bucket-sequences,empty-buckets")
	require.Equal(t, contents{"a": "1"}, read(t, db.Bucket("users")))
}

func TestBoltDamage(t *testing.T) {
	page := os.Getpagesize()
	for want, change := range map[string]func([]byte) []byte{
		"cut short":           func(data []byte) []byte { return data[:6*page] },
		"seems to be damaged": func(data []byte) []byte { return append(data[:2*page], make([]byte, len(data))...) },
		"the stores differ":   func(data []byte) []byte { return bytes.ReplaceAll(data, []byte("key000500"), []byte("key999999")) },
	} {
		old := closedStore(t, "bbolt", numbered(0, 1000))
		edit(t, filepath.Dir(old), "old", change)
		requireRefused(t, old, want)
	}
}

func TestPrivateStoreStaysPrivate(t *testing.T) {
	newDir, _, err := migrate(t, closedStore(t, "bbolt", numbered(0, 1)))
	require.NoError(t, err)
	info, err := os.Stat(newDir)
	require.NoError(t, err)
	require.Equal(t, os.FileMode(0o700), info.Mode().Perm())
}
