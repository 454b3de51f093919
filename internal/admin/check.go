package admin

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"slices"

	"github.com/tamisdb/tamis/internal/codec"
	"github.com/tamisdb/tamis/internal/engine"
	"github.com/tamisdb/tamis/internal/errs"
	"github.com/tamisdb/tamis/internal/manifest"
	"github.com/tamisdb/tamis/internal/storedir"
	"github.com/tamisdb/tamis/sstable"
	"github.com/tamisdb/tamis/vfs"
)

const wrongLength = "the file's length is not what the manifest says"

// Check verifies a store's files. It goes on past a damaged one, and stops at any other error.
func Check(ctx context.Context, e *engine.Engine) error {
	files, err := e.Files()
	if err != nil {
		return err
	}
	defer files.Close()
	err = checkTables(ctx, e.Dir, files.Manifest, checkDirectory(ctx, e, files.Manifest), e.Closed)
	if e.Closed() { // Close may have deleted files
		return errs.ErrClosed
	}
	return err
}

// CheckUnopened is Check for a store that Open refuses at the first damage it meets.
// Without a manifest it cannot tell which other files matter, and names only that.
func CheckUnopened(ctx context.Context, files vfs.FS, path string) error {
	dir := storedir.Dir{FS: files, Path: path}
	return holdFiles(dir, func() error {
		m, names, err := readDirectory(dir)
		if err != nil {
			return err
		}
		_, err = checkLogs(ctx, dir, m, names)
		return checkTables(ctx, dir, m, err, func() bool { return false })
	})
}

// checkTables adds what is wrong with m's tables to the verdict on the other files.
func checkTables(ctx context.Context, dir storedir.Dir, m *manifest.Manifest, verdict error, stopped func() bool) error {
	found := []error{verdict}
	for _, table := range m.Tables() {
		if err := found[len(found)-1]; stopped() || err != nil && !errors.Is(err, errs.ErrCorrupt) {
			break
		}
		found = append(found, checkTable(ctx, dir, m, &table))
	}
	return errors.Join(found...)
}

// checkTable opens the file anew: the store's own descriptor would outlive a removal.
func checkTable(ctx context.Context, dir storedir.Dir, m *manifest.Manifest, table *manifest.Table) error {
	name, path := storedir.FileName(table.ID, storedir.TableSuffix), dir.TablePath(table.ID)
	err := dir.WithFile(name, func(file io.ReaderAt, size int64) error {
		if size != table.Bytes {
			return errs.Corrupt(path, min(size, table.Bytes), wrongLength)
		}
		r := sstable.NewReader(file, size, sstable.ReaderOptions{Name: path, Want: &table.Info})
		r.Expect(table.Identity)
		switch info, err := r.Info(); {
		case err != nil:
			return err
		case info.MaxSeq > m.Seq:
			return errs.Corrupt(path, 0, "the table has writes that are newer than the manifest")
		}
		return r.Verify(ctx)
	})
	if errors.Is(err, fs.ErrNotExist) {
		return dir.Missing(m, name)
	}
	return err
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
	if hold != nil {
		defer hold.Close()
	}
	return read()
}

// checkDirectory reads the manifest and the logs as the next Open would. It leaves the tables of inUse to its caller.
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
		return dir.RequireFiles(m, names)
	})
}
