package admin

import (
	"context"
	"errors"
	"io/fs"
	"slices"

	"github.com/tamisdb/tamis/internal/codec"
	"github.com/tamisdb/tamis/internal/engine"
	"github.com/tamisdb/tamis/internal/errs"
	"github.com/tamisdb/tamis/internal/manifest"
	"github.com/tamisdb/tamis/internal/storedir"
)

// Check verifies a store's files. It goes on past a damaged one, and stops at any other error.
func Check(ctx context.Context, e *engine.Engine) error {
	files, err := e.Files()
	if err != nil {
		return err
	}
	defer files.Close()
	err = checkFiles(ctx, e.Dir, files.Manifest, checkDirectory(ctx, e, files.Manifest), e.Closed)
	if e.Closed() { // Close may have deleted files
		return errs.ErrClosed
	}
	return err
}

// CheckUnopened is Check for a store that Open refuses at the first damage it meets.
// Without a manifest it cannot tell which other files matter, and names only that.
func CheckUnopened(ctx context.Context, dir storedir.Dir) error {
	return holdFiles(dir, func() error {
		m, names, err := readDirectory(dir)
		if err != nil {
			return err
		}
		_, err = checkLogs(ctx, dir, m, names)
		if err == nil {
			err = checkHistory(ctx, dir, m)
		}
		return checkFiles(ctx, dir, m, err, func() bool { return false })
	})
}

// ownDamage is for a file that is known to be a store's: if it is unrecognisable, it is damaged.
func ownDamage(err error, path string) error {
	if _, foreign := errors.AsType[*codec.ForeignError](err); foreign {
		return errs.Corrupt(path, 0, "the file's header is unreadable")
	}
	return err
}

// readDirectory is for a directory that is known to be a store.
func readDirectory(dir storedir.Dir) (*manifest.Manifest, []string, error) {
	path := dir.Join(storedir.ManifestName)
	m, names, err := dir.Read()
	if errors.Is(err, fs.ErrNotExist) {
		err = errs.Corrupt(path, 0, "the manifest is missing")
	}
	return m, names, ownDamage(err, path)
}

// holdFiles keeps a live writer from deleting files while read runs.
func holdFiles(dir storedir.Dir, read func() error) error {
	hold, err := dir.HoldFiles()
	if err != nil {
		return err
	}
	defer hold.Close()
	return read()
}

// checkDirectory reads the manifest and the logs as the next Open would. It leaves the files of inUse to its caller.
func checkDirectory(ctx context.Context, e *engine.Engine, inUse *manifest.Manifest) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	// Damage to a log's last record looks like a torn tail, except to the writer,
	// which knows how far it got. One that refuses writes has promised no more than before.
	var promised uint64
	if seq := e.Commits.Visible(); !e.Config.ReadOnly && e.Commits.Sync() == nil {
		promised = seq
	}
	dir := e.Dir
	return holdFiles(dir, func() error {
		m, names, err := readDirectory(dir)
		if err != nil {
			return err
		}
		end, err := checkLogs(ctx, dir, m, names)
		if err == nil && end.seq < promised {
			return errs.Corrupt(end.path, end.offset, "acknowledged writes are missing from here on")
		}
		if err != nil {
			return err
		}
		// If edits were lost, the manifest on disk names tables that the store has deleted since.
		checked := tableIDs(inUse.Tables())
		for level, tables := range m.Levels {
			m.Levels[level] = slices.DeleteFunc(tables, func(t manifest.Table) bool { return checked[t.ID] })
		}
		for _, b := range inUse.Blobs {
			checked[b.ID] = true
		}
		m.Blobs = slices.DeleteFunc(m.Blobs, func(b manifest.Blob) bool { return checked[b.ID] })
		return errors.Join(dir.RequireFiles(m, names), checkHistory(ctx, dir, m))
	})
}
