package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/tamisdb/tamis"
	"github.com/tamisdb/tamis/internal/batch"
	"github.com/tamisdb/tamis/internal/bucket"
	"github.com/tamisdb/tamis/kvmigrate/internal/loss"
	"github.com/tamisdb/tamis/kvmigrate/internal/source"
)

// bucketSpace starts the keys of all buckets.
var bucketSpace = bucket.Inner(nil).Start

// A migration is one run of the command.
type migration struct {
	oldPath, newDir, logDir string
	accepted                []loss.Kind
	keyring                 *tamis.Keyring
	stdout, stderr          io.Writer
}

func (m *migration) run(ctx context.Context) error {
	oldName, newName := m.oldPath, m.newDir
	if err := m.resolvePaths(); err != nil {
		return err
	}
	if err := keepOutOf(m.newDir, m.oldPath, m.logDir); err != nil {
		return err
	}
	opening := startProgress(m.stderr, "Opening the old store", 0)
	old, err := source.Open(ctx, m.oldPath, m.logDir)
	opening.stop()
	if err != nil {
		return err
	}
	defer old.Close()
	target, err := makeTarget(m.newDir, m.oldPath)
	if err != nil {
		return err
	}
	losses := loss.NewTally(m.accepted)
	copied, err := m.copy(ctx, old, losses)
	if err != nil {
		target.removeIfMade() // Load has taken back its files
		return err
	}
	if err := m.compare(ctx, old, copied); err != nil {
		return errors.Join(err, target.discard())
	}
	fmt.Fprintf(m.stdout, "Copied %s from the %s store %s to %s. The two stores match.\n", countKeys(copied), old.Engine, oldName, newName)
	if report := losses.Report(); report != "" {
		fmt.Fprintf(m.stdout, "These were not carried over as they were:\n%s", report)
	}
	return nil
}

func (m *migration) resolvePaths() (err error) {
	for _, path := range []*string{&m.oldPath, &m.newDir, &m.logDir} {
		*path, err = realPath(*path)
		if err != nil {
			return err
		}
	}
	return nil
}

// copy makes the new store, whole or not at all, and returns the number of its keys.
func (m *migration) copy(ctx context.Context, old *source.Store, losses *loss.Tally) (int64, error) {
	shown := startProgress(m.stderr, "Copying from "+string(old.Engine), 0)
	defer shown.stop()
	err := tamis.Load(ctx, m.newDir, &tamis.Options{Keyring: m.keyring}, func(put func(key, value []byte, opts ...tamis.WriteOption) error) error {
		err := scanFitting(ctx, old, losses, func(record source.Record) error {
			shown.keys.Add(1)
			switch {
			case losses.Refused():
				return nil // the scan goes on, so that one run names every loss
			case record.Expiry.IsZero():
				return put(record.Key, record.Value)
			}
			return put(record.Key, record.Value, tamis.ExpiresAt(record.Expiry))
		})
		if err != nil {
			return err
		}
		return losses.Err()
	})
	return shown.keys.Load(), err
}

// scanFitting visits the records that Tamis can hold.
func scanFitting(ctx context.Context, old *source.Store, losses *loss.Tally, visit func(source.Record) error) error {
	return old.Scan(losses, func(record source.Record) error {
		switch {
		case ctx.Err() != nil:
			return context.Cause(ctx)
		case len(record.Key) > batch.MaxKeyBytes || len(record.Value) > batch.MaxValueBytes:
			losses.Add(loss.TooLarge, record.Key)
			return nil
		case !record.InBucket && bytes.HasPrefix(record.Key, bucketSpace):
			losses.Add(loss.BucketSpace, record.Key)
		}
		return visit(record)
	})
}
