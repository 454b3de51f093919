package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/tamisdb/tamis"
	"github.com/tamisdb/tamis/vfs"
)

// positionKey holds the replica's place in the writer's history. The writer must not use this key.
var positionKey = []byte("replica position")

// refreshTime is how often the replica lets go of the files that the writer has replaced.
const refreshTime = time.Second

// runReplica keeps the store in dir equal to the one in writerDir, until ctx ends.
//
// It may be killed at any moment, because dir is always either missing or a whole store
// that holds its own position. Whatever is half made or half deleted is in scratchOf(dir).
func runReplica(ctx context.Context, writerDir, dir string, observe observer) error {
	for {
		err := replicate(ctx, writerDir, dir, observe)
		switch {
		case errors.Is(err, context.Canceled):
			return nil
		case !errors.Is(err, tamis.ErrTooOld):
			return err
		}
		fmt.Fprintln(os.Stderr, "The replica starts over:", err)
		if err := discard(dir); err != nil {
			return err
		}
	}
}

// replicate makes the replica if there is none, and then follows the writer until an error.
func replicate(ctx context.Context, writerDir, dir string, observe observer) error {
	source, err := tamis.Open(writerDir, &tamis.Options{ReadOnly: true})
	if err != nil {
		return err
	}
	defer source.Close()

	_, err = os.Stat(dir)
	if errors.Is(err, fs.ErrNotExist) {
		fmt.Fprintln(os.Stderr, "The replica copies a snapshot.")
		err = create(ctx, source, dir)
	}
	if err != nil {
		return err
	}

	// It needs no syncs: what a power cut takes, it takes from the position too, and the writer gives it again.
	replica, err := tamis.Open(dir, &tamis.Options{Durability: tamis.Written})
	if err != nil {
		return err
	}
	defer replica.Close()
	return follow(ctx, source, replica, observe)
}

// follow applies the source's changes, from the replica's position on, until an error.
func follow(ctx context.Context, source, replica *tamis.DB, observe observer) error {
	position, err := savedPosition(replica)
	if err != nil {
		return err
	}
	if err := observe(replica); err != nil {
		return err
	}
	refreshed := time.Now()
	for change, err := range source.Changes(ctx, tamis.Range{}, position) {
		if err != nil {
			return err
		}
		// One commit has the writes and their position, so no crash can part them.
		change.Batch.Put(positionKey, []byte(change.Position.String()))
		if err := replica.Apply(change.Batch); err != nil {
			return err
		}
		if err := observe(replica); err != nil {
			return err
		}
		// Changes needs no Refresh, but the writer cannot delete the files that the source's view uses.
		if time.Since(refreshed) >= refreshTime {
			if err := source.Refresh(); err != nil {
				return err
			}
			refreshed = time.Now()
		}
	}
	return nil
}

func savedPosition(replica *tamis.DB) (tamis.Position, error) {
	var position tamis.Position
	text, err := replica.Get(positionKey)
	if err != nil {
		return position, fmt.Errorf("reading the replica's position: %w", err)
	}
	err = position.UnmarshalText(text)
	return position, err
}

func scratchOf(dir string) string { return dir + ".scratch" }

// create makes a replica in dir from a snapshot of the source, whole or not at all.
func create(ctx context.Context, source *tamis.DB, dir string) error {
	scratch := scratchOf(dir)
	if err := os.RemoveAll(scratch); err != nil {
		return err
	}
	snapshot := source.Snapshot()
	defer snapshot.Close()
	position := snapshot.Position()
	if err := copySnapshot(ctx, snapshot, scratch); err != nil {
		return err
	}
	if err := savePosition(scratch, position); err != nil {
		return err
	}
	return rename(scratch, dir)
}

// copySnapshot makes a store in dir. Between two machines, the pipe would be a connection.
func copySnapshot(ctx context.Context, snapshot *tamis.Snapshot, dir string) error {
	r, w := io.Pipe()
	defer r.Close() // ends the backup if the restore fails
	go func() { w.CloseWithError(snapshot.Backup(ctx, w)) }()
	return tamis.Restore(ctx, r, dir, nil)
}

func savePosition(dir string, position tamis.Position) error {
	db, err := tamis.Open(dir, nil)
	if err != nil {
		return err
	}
	err = db.Put(positionKey, []byte(position.String()))
	return errors.Join(err, db.Close())
}

// discard takes the replica away in one step, and leaves it to create to delete the files.
func discard(dir string) error {
	scratch := scratchOf(dir)
	if err := os.RemoveAll(scratch); err != nil {
		return err
	}
	return rename(dir, scratch)
}

// rename moves a directory within its parent, durably.
func rename(from, to string) error {
	if err := os.Rename(from, to); err != nil {
		return err
	}
	return vfs.OS().SyncDir(filepath.Dir(to))
}
