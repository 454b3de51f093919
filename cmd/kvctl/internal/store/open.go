// Package store opens a store for a command, with its own options, and finds the keys of a bucket in it.
package store

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/tamisdb/tamis"
	"github.com/tamisdb/tamis/cmd/kvctl/internal/console"
	"github.com/tamisdb/tamis/internal/codec"
	"github.com/tamisdb/tamis/internal/errs"
	"github.com/tamisdb/tamis/internal/manifest"
	"github.com/tamisdb/tamis/internal/storedir"
)

// WithReader runs use on the store in dir as it is now. That changes nothing,
// and works beside a live writer.
func WithReader(con *console.Console, dir string, use func(*tamis.DB) error) error {
	db, err := Open(con, dir, &tamis.Options{ReadOnly: true, Keyring: con.Keyring})
	if err != nil {
		return Advise(dir, err)
	}
	return UseAndClose(dir, db, use)
}

// OpenForOnePass opens the store in dir as WithReader does, but for a command that reads
// each block once. A cache of the usual size would only fill with what is not read again.
func OpenForOnePass(con *console.Console, dir string) (*tamis.DB, error) {
	const memoryBytes = 32 << 20
	db, err := Open(con, dir, &tamis.Options{ReadOnly: true, Keyring: con.Keyring, MemoryBytes: memoryBytes})
	return db, Advise(dir, err)
}

// ReadManifest reads the manifest of the store in dir, without opening the store.
func ReadManifest(con *console.Console, dir string) (*manifest.Manifest, error) {
	return con.Directory(dir).ReadManifest()
}

// Open is tamis.Open, but it knows a store whose manifest is lost for a damaged one.
func Open(con *console.Console, dir string, opts *tamis.Options) (*tamis.DB, error) {
	db, err := tamis.Open(dir, opts)
	if !errors.Is(err, tamis.ErrFormat) || storedir.WorthWaiting(err) {
		return db, err
	}
	_, readersErr := os.Stat(filepath.Join(dir, storedir.ReadersName))
	_, manifestErr := ReadManifest(con, dir)
	if _, foreign := errors.AsType[*codec.ForeignError](manifestErr); readersErr == nil && (foreign || errors.Is(manifestErr, fs.ErrNotExist)) {
		return nil, errs.Corrupt(filepath.Join(dir, storedir.ManifestName), 0, "the manifest is missing or unreadable")
	}
	return nil, err
}

// UseAndClose runs use, closes the store, and adds advice to the first error.
func UseAndClose(dir string, db *tamis.DB, use func(*tamis.DB) error) error {
	err := use(db)
	if closeErr := db.Close(); err == nil {
		err = closeErr
	}
	return Advise(dir, err)
}

// Advise adds to an error from the store in dir what the user can do about it.
func Advise(dir string, err error) error {
	switch {
	case errors.Is(err, tamis.ErrLocked):
		holder := strings.TrimSuffix(err.Error(), "; a read-only open still works")
		return fmt.Errorf("%s\nCommands that only read still work: get, scan, export, stats, du, diff, explain,\ninspect, check, checkpoint, backup, watch and archive.\nTo wait for the writer, give --wait 10s", holder)
	case errors.Is(err, tamis.ErrFormat):
		if _, statErr := os.Stat(filepath.Join(dir, storedir.UnfinishedName)); statErr == nil {
			return fmt.Errorf("%w\nIf the command that was making it has ended, running it again replaces these files", err)
		}
	case errors.Is(err, tamis.ErrTooOld): // damage to old history needs no repair
	case errors.Is(err, tamis.ErrCorrupt):
		return fmt.Errorf("%w\n%s", err, RepairAdvice(dir))
	}
	return err
}

// RepairAdvice tells the user what to do about a damaged store.
func RepairAdvice(dir string) string {
	return fmt.Sprintf("To save what is left in a new store: kvctl repair %s NEWDIR", dir)
}
