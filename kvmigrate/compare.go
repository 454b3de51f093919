package main

import (
	"bytes"
	"context"
	"fmt"
	"time"

	"github.com/tamisdb/tamis"
	"github.com/tamisdb/tamis/kvmigrate/internal/loss"
	"github.com/tamisdb/tamis/kvmigrate/internal/source"
)

// compare reads both stores from their files, side by side, and fails at the first difference.
func (m *migration) compare(ctx context.Context, old *source.Store, total int64) error {
	shown := startProgress(m.stderr, "Comparing", total)
	defer shown.stop()
	db, err := tamis.Open(m.newDir, &tamis.Options{ReadOnly: true, Keyring: m.keyring})
	if err != nil {
		return fmt.Errorf("open the new store: %w", err)
	}
	defer db.Close()
	// This judges expiry as of now, and the old store does so later. So a key that expires meanwhile shows only here.
	it := db.Iter(tamis.Range{})
	defer it.Close()
	err = scanFitting(ctx, old, loss.NewTally(nil), func(record source.Record) error {
		shown.keys.Add(1)
		return matchNext(it, record)
	})
	if err != nil {
		return err
	}
	for it.Next() {
		if !hasExpired(it) {
			return difference(it.Key(), "is only in the new one")
		}
	}
	return it.Err()
}

// matchNext moves to the record's key, over none but keys that have expired.
func matchNext(it *tamis.Iterator, record source.Record) error {
	for it.Next() {
		order := bytes.Compare(it.Key(), record.Key)
		switch {
		case order < 0 && hasExpired(it):
			continue
		case order < 0:
			return difference(it.Key(), "is only in the new one, or out of order in the old one")
		case order > 0:
			return difference(record.Key, "is missing from the new one")
		case !bytes.Equal(it.Value(), record.Value):
			return difference(record.Key, "has another value")
		case !it.Expiry().Equal(record.Expiry):
			return difference(record.Key, "has another expiry")
		}
		return nil
	}
	if err := it.Err(); err != nil {
		return err
	}
	return difference(record.Key, "is missing from the new one")
}

func hasExpired(it *tamis.Iterator) bool {
	expiry := it.Expiry()
	return !expiry.IsZero() && !expiry.After(time.Now())
}

func difference(key []byte, how string) error {
	return fmt.Errorf("the stores differ: the key %.60q %s", key, how)
}
