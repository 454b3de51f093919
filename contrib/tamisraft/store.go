package tamisraft

import (
	"encoding/binary"
	"errors"
	"fmt"
	"sync"

	"github.com/hashicorp/raft"

	"github.com/tamisdb/tamis"
)

const (
	logPrefix    = "raft/log/" // then the index, big-endian
	stablePrefix = "raft/stable/"
	// maxPooledBytes keeps one huge append from pinning its memory.
	maxPooledBytes = 4 << 20
)

// Store is a [raft.LogStore] and a [raft.StableStore]. Each write is atomic and
// Synced, whatever the DB's default. It is safe for concurrent use.
//
// It accepts gaps between indexes, so it is no [raft.MonotonicLogStore], and a
// node keeps the entries that follow a snapshot that it is sent.
type Store struct{ db *tamis.DB }

var (
	_ raft.LogStore    = (*Store)(nil)
	_ raft.StableStore = (*Store)(nil)
)

// NewStore keeps one node's state in db, under keys that start with "raft/".
// Close db after Raft has shut down.
func NewStore(db *tamis.DB) *Store { return &Store{db} }

func appendLogKey(dst []byte, index uint64) []byte {
	return binary.BigEndian.AppendUint64(append(dst, logPrefix...), index)
}

func stableKey(key []byte) []byte { return append([]byte(stablePrefix), key...) }

// FirstIndex returns the lowest index in the log, or 0 if it is empty.
func (s *Store) FirstIndex() (uint64, error) { return s.indexAt((*tamis.Iterator).First) }

// LastIndex returns the highest index in the log, or 0 if it is empty.
func (s *Store) LastIndex() (uint64, error) { return s.indexAt((*tamis.Iterator).Last) }

func (s *Store) indexAt(move func(*tamis.Iterator) bool) (uint64, error) {
	it := s.db.Keys(tamis.Prefix([]byte(logPrefix)))
	defer it.Close()
	if !move(it) {
		return 0, it.Err()
	}
	if len(it.Key()) != len(logPrefix)+8 {
		return 0, fmt.Errorf("%w: key %q is not that of a Raft log entry", tamis.ErrFormat, it.Key())
	}
	return binary.BigEndian.Uint64(it.Key()[len(logPrefix):]), nil
}

// GetLog overwrites log with the entry at index, or returns [raft.ErrLogNotFound].
func (s *Store) GetLog(index uint64, log *raft.Log) error {
	record, err := s.db.Get(appendLogKey(make([]byte, 0, len(logPrefix)+8), index))
	if errors.Is(err, tamis.ErrNotFound) {
		return raft.ErrLogNotFound // Raft compares with ==, and only then sends a snapshot
	} else if err != nil {
		return err
	}
	return decodeRecord(log, index, record)
}

// StoreLog stores one entry.
func (s *Store) StoreLog(log *raft.Log) error { return s.StoreLogs([]*raft.Log{log}) }

type appender struct {
	batch       tamis.Batch
	key, record []byte
}

var appenders = sync.Pool{New: func() any { return new(appender) }}

// StoreLogs stores all the entries or none, with one sync. An entry must be under
// 256 MiB and all together under 1 GiB, or it returns [tamis.ErrTooLarge]. Raft
// passes up to MaxAppendEntries at once, and a leader that gets an error steps down.
func (s *Store) StoreLogs(logs []*raft.Log) error {
	a := appenders.Get().(*appender)
	a.batch.Reset()
	for _, log := range logs {
		if log == nil {
			return fmt.Errorf("%w: a Raft log entry is nil", tamis.ErrInvalid)
		}
		a.key, a.record = appendLogKey(a.key[:0], log.Index), appendRecord(a.record[:0], log)
		a.batch.Put(a.key, a.record)
	}
	err := s.db.Apply(&a.batch, tamis.Synced)
	if err == nil && a.batch.Size() <= maxPooledBytes {
		appenders.Put(a)
	}
	return err
}

// DeleteRange deletes the entries from first to last, both included. It writes
// one record however many they are, and the space comes back unasked.
func (s *Store) DeleteRange(first, last uint64) error {
	pastLast := append(appendLogKey(nil, last), 0) // last+1 could wrap
	return s.db.DeleteRange(tamis.Range{Start: appendLogKey(nil, first), End: pastLast}, tamis.Synced)
}

// Set stores a value beside the log.
func (s *Store) Set(key, value []byte) error { return s.db.Put(stableKey(key), value, tamis.Synced) }

// Get returns what Set stored. For a key that was never set it returns nil and
// no error: Raft takes any other slice for a vote that it has cast.
func (s *Store) Get(key []byte) ([]byte, error) {
	value, err := s.db.Get(stableKey(key))
	if errors.Is(err, tamis.ErrNotFound) {
		return nil, nil
	}
	return value, err
}

// SetUint64 is Set for a number.
func (s *Store) SetUint64(key []byte, value uint64) error {
	return s.Set(key, binary.BigEndian.AppendUint64(nil, value))
}

// GetUint64 returns what SetUint64 stored, or 0 for a key that was never set.
func (s *Store) GetUint64(key []byte) (uint64, error) {
	value, err := s.Get(key)
	if value == nil {
		return 0, err
	}
	if len(value) != 8 {
		return 0, fmt.Errorf("%w: key %q holds %d bytes, not a number", tamis.ErrInvalid, key, len(value))
	}
	return binary.BigEndian.Uint64(value), nil
}
