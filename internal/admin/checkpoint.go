package admin

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/tamisdb/tamis/entry"
	"github.com/tamisdb/tamis/internal/build"
	"github.com/tamisdb/tamis/internal/codec"
	"github.com/tamisdb/tamis/internal/engine"
	"github.com/tamisdb/tamis/internal/errs"
	"github.com/tamisdb/tamis/internal/manifest"
	"github.com/tamisdb/tamis/internal/merge"
	"github.com/tamisdb/tamis/internal/storedir"
)

const copyBytes = 256 << 10

// Checkpoint makes dir a store with all of e's writes so far.
func Checkpoint(e *engine.Engine, dir string) error {
	switch {
	case e.Closed():
		return errs.ErrClosed
	case dir == "":
		return fmt.Errorf("%w: the directory's name is empty", errs.ErrInvalid)
	}
	ctx, config := context.Background(), e.Config
	config.Dir, config.ReadOnly = filepath.Clean(dir), false
	return create(ctx, &config, &e.Dir, func(t *target) (*manifest.Manifest, error) {
		if !e.Config.ReadOnly {
			if err := e.Flush(ctx); err != nil {
				return nil, err
			}
		}
		files, err := e.Files()
		if err != nil {
			return nil, err
		}
		defer files.Close()
		m := files.Manifest
		t.lastID.Store(max(m.NextID, 1) - 1)
		for _, file := range files.All {
			if err := t.share(e.Dir, file); err != nil {
				return nil, err
			}
		}
		if !e.Config.ReadOnly {
			m.Options = e.Config.Recorded()
			return m, nil
		}
		if m.Options != nil { // a reader's own options say nothing of the store
			t.Options = m.Options.Clamped()
		}
		return m, t.addUnflushed(ctx, files)
	})
}

// share links a file of the store into the target, or else copies it.
func (t *target) share(store storedir.Dir, source engine.DataFile) error {
	path := source.Name()
	name := filepath.Base(path)
	// The link goes by the target's path, which may lead elsewhere by now.
	if store.FS.Link(path, t.path(name)) == nil && t.dir.Require(name) == nil {
		return nil
	}
	// A network file system can make a link and report failure. Create would then empty the source.
	if err := t.remove(name); err != nil {
		return err
	}
	file, err := t.dir.FS.Create(t.path(name))
	if err != nil {
		return err
	}
	w, buffer := build.Appender{File: file}, make([]byte, min(copyBytes, source.Bytes))
	for offset := int64(0); offset < source.Bytes && err == nil; offset += copyBytes {
		part := buffer[:min(copyBytes, source.Bytes-offset)]
		if err = codec.ReadAt(source, path, part, offset); err == nil {
			_, err = w.Write(part)
		}
	}
	if err == nil {
		err = file.Sync()
	}
	return errors.Join(err, file.Close())
}

// addUnflushed adds to the files' manifest what a read-only store has replayed from its logs.
func (t *target) addUnflushed(ctx context.Context, files *engine.Files) error {
	m := files.Manifest
	cursors, deletes, seq := files.Unflushed()
	written, err := t.writeFiles(ctx, merge.NewStream(cursors, entry.Range{}), nil)
	if err != nil {
		return err
	}
	for _, set := range slices.Backward(deletes) {
		m.Deletes = m.Deletes.Under(set)
	}
	m.Levels[0], m.Seq = append(written.Tables, m.Levels[0]...), seq
	m.Blobs = append(m.Blobs, written.Blobs...)
	return nil
}
