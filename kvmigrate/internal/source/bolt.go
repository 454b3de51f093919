package source

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	bolt "go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"

	"github.com/tamisdb/tamis/internal/bucket"
	"github.com/tamisdb/tamis/kvmigrate/internal/loss"
)

type boltScanner struct{ tx *bolt.Tx }

func (s *Store) openBolt() (scanner, error) {
	// A timeout of 0 would wait for the lock for ever.
	db, err := bolt.Open(s.path, 0, &bolt.Options{ReadOnly: true, Timeout: time.Nanosecond})
	if errors.Is(err, bolterrors.ErrTimeout) {
		return nil, errInUse
	}
	if err != nil {
		return nil, err
	}
	s.hold(db)
	tx, err := db.Begin(false)
	if err != nil {
		return nil, err
	}
	b := &boltScanner{tx: tx}
	s.hold(b)
	info, err := os.Stat(s.path)
	if err != nil {
		return nil, err
	}
	if info.Size() < tx.Size() {
		return nil, fmt.Errorf("it is cut short, to %d of %d bytes", info.Size(), tx.Size())
	}
	return b, nil
}

func (b *boltScanner) Close() error { return b.tx.Rollback() }

func (b *boltScanner) scan(losses *loss.Tally, visit func(Record) error) error {
	walk := boltWalk{losses: losses, visit: visit}
	return walk.bucket(b.tx.Cursor().Bucket(), nil, nil)
}

type boltWalk struct {
	losses *loss.Tally
	visit  func(Record) error
	keys   int64 // visited so far
}

type innerBucket struct{ name, prefix []byte }

// bucket goes in Tamis's order: a bucket's own keys, and then its buckets by their prefixes. Path names it in a report.
func (w *boltWalk) bucket(b *bolt.Bucket, prefix, path []byte) error {
	var inner []innerBucket
	stored := slices.Clone(prefix)
	cursor := b.Cursor()
	for key, value := cursor.First(); key != nil; key, value = cursor.Next() {
		if value == nil && b.Bucket(key) != nil {
			inner = append(inner, innerBucket{name: key, prefix: bucket.Nest(prefix, string(key))})
			continue
		}
		stored = append(stored[:len(prefix)], key...)
		w.keys++
		if err := w.visit(Record{Key: stored, Value: value, InBucket: true}); err != nil {
			return err
		}
	}
	slices.SortFunc(inner, func(a, b innerBucket) int { return bytes.Compare(a.prefix, b.prefix) })
	for _, next := range inner {
		child := b.Bucket(next.name)
		childPath := slices.Concat(path, []byte("/"), next.name)
		if child.Sequence() != 0 {
			w.losses.Add(loss.BucketSequences, childPath)
		}
		before := w.keys
		if err := w.bucket(child, next.prefix, childPath); err != nil {
			return err
		}
		if w.keys == before {
			w.losses.Add(loss.EmptyBuckets, childPath)
		}
	}
	return nil
}
