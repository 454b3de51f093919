package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/tamisdb/tamis"
	"github.com/tamisdb/tamis/archive"
)

// runWriter takes a steady load into the store in dir, and archives it, until ctx ends.
// It knows nothing of replicas, and never waits for one.
func runWriter(ctx context.Context, dir, archiveDir string, observe observer) (err error) {
	db, err := tamis.Open(dir, &tamis.Options{
		// Another process can follow only a store that keeps history. A replica that falls further behind starts over.
		KeepChangesBytes: 64 << 20,
		// Far below the default, so that a few seconds see flushes and compactions.
		MemtableBytes: 128 << 10,
	})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, db.Close()) }()

	// The load and the archive end together, whichever ends first.
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	loaded := make(chan error, 1)
	go func() {
		defer cancel()
		loaded <- takeLoad(ctx, db, observe)
	}()
	storage := archive.Dir(archiveDir)
	archiveErr := archive.Follow(ctx, db, storage, &archive.FollowOptions{Keep: time.Hour})
	cancel()
	loadErr := <-loaded

	if errors.Is(archiveErr, context.Canceled) {
		// A commit may have come after Follow's last point.
		_, archiveErr = archive.Save(context.WithoutCancel(ctx), db, storage)
	}
	if archiveErr != nil {
		archiveErr = fmt.Errorf("archiving: %w", archiveErr)
	}
	return errors.Join(loadErr, archiveErr)
}

// takeLoad commits once a millisecond, from where the store left off, until ctx ends.
func takeLoad(ctx context.Context, db *tamis.DB, observe observer) error {
	last, err := lastCommit(db)
	if err != nil {
		return err
	}
	pace := time.NewTicker(time.Millisecond)
	defer pace.Stop()
	for n := last + 1; ; n++ {
		select {
		case <-ctx.Done():
			return nil
		case <-pace.C:
		}
		if err := db.Apply(commitNumber(n)); err != nil {
			return fmt.Errorf("commit %d: %w", n, err)
		}
		if err := observe(db); err != nil {
			return err
		}
	}
}
