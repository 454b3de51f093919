package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/tamisdb/tamis"
	"github.com/tamisdb/tamis/archive"
)

func (b busyWriter) besideArchive() (cost, error) {
	storage := archive.Dir(b.archiveDir)
	f := follow(b.db, storage)
	if err := f.awaitBase(); err != nil {
		return cost{}, errors.Join(err, f.stop())
	}
	found, err := b.alone()
	if err := errors.Join(err, f.stop()); err != nil {
		return cost{}, err
	}
	points, err := archive.Points(context.Background(), storage)
	if err != nil {
		return cost{}, err
	}
	for _, p := range points[1:] {
		found.points++
		if p.Full {
			found.bases++
		}
	}
	return found, nil
}

// A follower is a running archive.Follow, with the default options.
type follower struct {
	storage archive.Storage
	cancel  context.CancelFunc
	ended   chan struct{}
	err     error // set before ended is closed
}

func follow(db *tamis.DB, storage archive.Storage) *follower {
	ctx, cancel := context.WithCancel(context.Background())
	f := &follower{storage: storage, cancel: cancel, ended: make(chan struct{})}
	go func() {
		defer close(f.ended)
		f.err = archive.Follow(ctx, db, storage, nil)
	}()
	return f
}

// awaitBase returns once the archive has its first point.
func (f *follower) awaitBase() error {
	for {
		select {
		case <-f.ended:
			return errors.New("the archive got no first base")
		case <-time.After(5 * time.Millisecond):
		}
		points, err := archive.Points(context.Background(), f.storage)
		if err != nil || len(points) > 0 {
			return err
		}
	}
}

// stop returns an error if Follow had ended by itself.
func (f *follower) stop() error {
	f.cancel()
	<-f.ended
	if errors.Is(f.err, context.Canceled) {
		return nil
	}
	return fmt.Errorf("archiving: %w", f.err)
}
