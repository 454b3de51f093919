// Package admin works on whole stores: it copies, backs up, restores, loads,
// checks and repairs them, and describes their files.
//
// Whatever makes a new store does so through create, in target.go.
package admin

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/tamisdb/tamis/entry"
	"github.com/tamisdb/tamis/internal/build"
	"github.com/tamisdb/tamis/internal/compress"
	"github.com/tamisdb/tamis/internal/engine"
	"github.com/tamisdb/tamis/internal/errs"
	"github.com/tamisdb/tamis/internal/manifest"
	"github.com/tamisdb/tamis/internal/storedir"
	"github.com/tamisdb/tamis/vfs"
)

const lastLevel = manifest.NumLevels - 1

// A target is a directory in which a store is being made.
type target struct {
	*engine.Config
	dir    storedir.Dir
	lastID atomic.Uint64
}

// create makes c.Dir a store, whole or not at all. Fill writes and syncs the tables, and
// returns a manifest that names them. Source, unless nil, is the store that it is a copy of.
func create(ctx context.Context, c *engine.Config, source *storedir.Dir, fill func(*target) (*manifest.Manifest, error)) (err error) {
	t := &target{Config: c, dir: c.Directory()}
	switch {
	case c.ReadOnly:
		return fmt.Errorf("%w: Options.ReadOnly forbids making a store", errs.ErrReadOnly)
	case ctx.Err() != nil:
		return context.Cause(ctx)
	}
	found, err := t.vacant()
	if err != nil {
		return err
	}
	made, err := t.dir.Make()
	done := false // not err, since fill may panic
	defer func() {
		// New parents stay, since someone else may be about to use them.
		if made && !done {
			_ = c.FS.Remove(c.Dir) // fails if something is left in it
		}
	}()
	var models []fs.FileInfo
	if err == nil && source != nil {
		models, err = t.restrictLike(source, found)
	}
	if err != nil {
		return err
	}
	handle, err := t.dir.Lock()
	if errors.Is(err, errs.ErrLocked) {
		return fmt.Errorf("%w: someone else is making a store in %s", errs.ErrLocked, t.Dir)
	} else if err != nil {
		return err
	}
	defer handle.Close()
	handle.MakeFilesLike(models...)
	t.dir = handle.Dir

	owned := false
	defer func() {
		if !done {
			err = errors.Join(err, t.abandon(found, owned))
		}
	}()
	if _, err := t.vacant(); err != nil { // someone else may have had the lock meanwhile
		return err
	}
	owned = true
	if err := t.begin(); err != nil {
		return err
	}
	m, err := fill(t)
	if err != nil {
		return err
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	m.NextID = t.newID()
	err = t.dir.CreateStore(m, manifest.NewEpochID(), storedir.UnfinishedName)
	done = err == nil
	return err
}

// restrictLike makes the directory as private as the source, and returns the models for its files.
// It leaves alone one in which it has found someone's dot files, such as a home directory.
func (t *target) restrictLike(source *storedir.Dir, found []string) ([]fs.FileInfo, error) {
	restricter, ok := t.FS.(vfs.Restricter)
	if !ok {
		return nil, nil
	}
	models, err := source.Models()
	if err != nil || slices.ContainsFunc(found, func(name string) bool { return strings.HasPrefix(name, ".") }) {
		return models, err
	}
	if err := restricter.Restrict(t.Dir, models[len(models)-1]); err != nil {
		return nil, fmt.Errorf("make the copy as private as its source: %w", err)
	}
	return models, nil
}

func (t *target) path(name string) string { return t.dir.Join(name) }

func (t *target) newID() uint64 { return t.lastID.Add(1) }

// ownFile reports whether making a store may leave a file of that name beside the marker.
func ownFile(name string) bool {
	_, table := storedir.FileID(name, storedir.TableSuffix)
	_, blob := storedir.FileID(name, storedir.BlobSuffix)
	_, run := storedir.FileID(name, runSuffix)
	return table || blob || run
}

// vacant lists the directory, and refuses one that holds more than leftovers.
func (t *target) vacant() ([]string, error) {
	names, err := t.dir.List()
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	unfinished := slices.Contains(names, storedir.UnfinishedName)
	for _, name := range names {
		if leftover := name == storedir.UnfinishedName || unfinished && ownFile(name); !leftover && !storedir.Harmless(name) {
			return nil, fmt.Errorf("%w: a new store needs an empty directory, but %s holds %q: %w", errs.ErrInvalid, t.Dir, name, fs.ErrExist)
		}
	}
	return names, nil
}

func (t *target) begin() error {
	if err := t.dir.WriteFile(storedir.UnfinishedName, nil, false); err != nil {
		return err
	}
	if err := t.dir.Sync(); err != nil {
		return err
	}
	return t.removeOwnFiles()
}

func (t *target) removeOwnFiles() error {
	names, err := t.dir.List()
	for _, name := range names {
		if ownFile(name) {
			err = errors.Join(err, t.remove(name))
		}
	}
	return err
}

func (t *target) remove(name string) error {
	if err := t.dir.FS.Remove(t.path(name)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// abandon takes back all that create did to a directory in which it found those
// names. If it cannot, it leaves a whole store or a marked one.
func (t *target) abandon(found []string, owned bool) error {
	if !owned {
		if _, err := t.dir.FS.Stat(t.path(storedir.ManifestName)); !errors.Is(err, fs.ErrNotExist) {
			return nil //nolint:nilerr // the lock file may be another store's by now
		}
	} else if err := t.removeStore(); err != nil {
		return fmt.Errorf("and cleaning up %s failed: %w", t.Dir, err)
	}
	for _, name := range []string{storedir.ReadersName, storedir.HoldsName, storedir.LockName} {
		if !slices.Contains(found, name) {
			_ = t.remove(name) // the directory counts as empty with it
		}
	}
	return nil
}

func (t *target) removeStore() error {
	if _, err := t.dir.FS.Stat(t.path(storedir.ManifestName)); !errors.Is(err, fs.ErrNotExist) {
		if err := t.dir.FS.Rename(t.path(storedir.ManifestName), t.path(storedir.UnfinishedName)); err != nil {
			return err
		}
		if err := t.dir.Sync(); err != nil {
			return err
		}
	}
	if err := t.removeOwnFiles(); err != nil {
		return err
	}
	_ = t.dir.Sync() // only so that the marker outlasts the files in a power cut
	return t.remove(storedir.UnfinishedName)
}

// fillLastLevel returns the manifest of a store that holds just a stream.
func (t *target) fillLastLevel(ctx context.Context, in entry.Stream) (*manifest.Manifest, error) {
	files, err := t.writeFiles(ctx, in, t.growingTables)
	return t.manifestOf(files), err
}

// manifestOf returns that of a store whose last level is those tables.
func (t *target) manifestOf(parts ...build.Files) *manifest.Manifest {
	m := &manifest.Manifest{Options: t.Recorded()}
	for _, part := range parts {
		m.Levels[lastLevel] = append(m.Levels[lastLevel], part.Tables...)
		m.Blobs = append(m.Blobs, part.Blobs...)
	}
	manifest.SortBlobs(m.Blobs)
	return m
}

// writeFiles takes limit as build.Options does.
func (t *target) writeFiles(ctx context.Context, in entry.Stream, limit func(int64) build.Limit) (build.Files, error) {
	options, policy := t.BuildOptions(t.dir, t.newID, t.BitsPerKey), t.Policy()
	options.Limit, options.Ribbon, options.Zstd = limit, t.RibbonFilters, t.Codec == compress.Zstd
	options.Values.FileBytes = policy.BlobBytesIn
	return build.Write(ctx, in, options)
}

// growingTables lets tables grow with their level, as they do in compactions. What a table's
// keys need until its filter is built takes half of TableBytes at most.
func (t *target) growingTables(writtenBytes int64) build.Limit {
	policy := t.Policy()
	return build.Limit{Bytes: max(policy.TableBytesIn(writtenBytes), t.TableBytes()), Entries: t.TableBytes() / 2 / build.KeyBytes(t.RibbonFilters)}
}
