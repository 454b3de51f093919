package storedir

import (
	"encoding/binary"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tamisdb/tamis/internal/errs"
)

// A bbolt file has this number, in its machine's byte order, after its first page's header.
const (
	boltMagic       = 0xED0CDAED
	boltMagicOffset = 16
)

// RefusePeer returns ErrFormat, with advice, if the path holds another library's store.
func (d Dir) RefusePeer() error {
	names, _ := d.List() // it may be a file
	return d.refusePeer(names)
}

func (d Dir) refusePeer(names []string) error {
	if slices.Contains(names, ReadersName) { // it is ours, whatever else lies in it
		return nil
	}
	path, library := d.Path, libraryOf(names)
	if names == nil && d.isBolt("") {
		library = "bbolt"
	}
	if library == "" {
		if i := slices.IndexFunc(names, d.isBolt); i >= 0 {
			path, library = d.Join(names[i]), "bbolt"
		}
	}
	if library == "" {
		return nil
	}
	return fmt.Errorf("%w: %s is a %s store, not a Tamis store; to migrate it, read it with %s, and give its entries to tamis.Load or kvctl import, with a new directory",
		errs.ErrFormat, path, library, library)
}

// libraryOf tells a store by the names that only its library uses.
func libraryOf(names []string) string {
	has := func(prefix, suffix string) bool {
		return slices.ContainsFunc(names, func(name string) bool {
			return strings.HasPrefix(name, prefix) && strings.HasSuffix(name, suffix)
		})
	}
	switch {
	case has("KEYREGISTRY", "") || has("", ".vlog"):
		return "Badger"
	case !has("MANIFEST-", ""):
		return ""
	case has("IDENTITY", ""):
		return "RocksDB"
	case has("marker.", "") || has("OPTIONS-", "") && !has("LOG", ""):
		return "Pebble"
	case has("OPTIONS-", ""): // a checkpoint has no IDENTITY
		return "RocksDB"
	}
	return "LevelDB or goleveldb"
}

func (d Dir) isBolt(name string) bool {
	info, err := d.FS.Stat(filepath.Join(d.Path, name))
	if err != nil || !info.Mode().IsRegular() { // opening a pipe would wait
		return false
	}
	var magic [4]byte
	err = d.WithFile(name, func(file io.ReaderAt, _ int64) error {
		_, err := file.ReadAt(magic[:], boltMagicOffset)
		return err
	})
	return err == nil && (binary.LittleEndian.Uint32(magic[:]) == boltMagic || binary.BigEndian.Uint32(magic[:]) == boltMagic)
}
