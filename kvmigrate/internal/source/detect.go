package source

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

const (
	badgerMagic = "Bdgr"
	tamisMagic  = "TamisMan"

	boltMagic       = 0xED0CDAED
	boltMagicOffset = 16 // after the first page's header

	// headBytes covers each magic number, and the [Version] section of an OPTIONS file.
	headBytes = 1024
)

// detect tells a store's engine by its files.
func detect(path string) (Engine, error) {
	info, err := os.Stat(path)
	if err != nil {
		return "", err
	}
	if info.IsDir() {
		return detectDirectory(path)
	}
	head, err := readHead(path)
	if err != nil {
		return "", err
	}
	if !isBolt(head) {
		return "", fmt.Errorf("%s is not a bbolt file; for Badger, Pebble or goleveldb, name the directory", path)
	}
	return boltEngine, nil
}

func detectDirectory(dir string) (Engine, error) {
	names, err := listNames(dir)
	if err != nil {
		return "", err
	}
	manifest, err := readHead(filepath.Join(dir, "MANIFEST"))
	if err != nil {
		return "", err
	}
	options, err := readHead(filepath.Join(dir, newestOptions(names)))
	if err != nil {
		return "", err
	}
	hasMarker := slices.ContainsFunc(names, func(name string) bool { return strings.HasPrefix(name, "marker.manifest.") })
	hasCurrent := slices.Contains(names, "CURRENT")
	switch {
	case bytes.HasPrefix(manifest, []byte(tamisMagic)):
		return "", fmt.Errorf("%s is a Tamis store already; kvctl can copy it", dir)
	case bytes.HasPrefix(manifest, []byte(badgerMagic)):
		return badgerEngine, nil
	case hasMarker, bytes.Contains(options, []byte("pebble_version=")):
		return pebbleEngine, nil
	case bytes.Contains(options, []byte("rocksdb_version=")), hasCurrent && slices.Contains(names, "IDENTITY"):
		return "", fmt.Errorf("%s is a RocksDB store, which kvmigrate cannot read", dir)
	case hasCurrent:
		return leveldbEngine, nil
	}
	return "", unknownDirectory(dir, names)
}

func unknownDirectory(dir string, names []string) error {
	for _, name := range names {
		path := filepath.Join(dir, name)
		head, err := readHead(path)
		if err == nil && isBolt(head) {
			return fmt.Errorf("a bbolt store is one file, so name that: %s", path)
		}
	}
	return fmt.Errorf("%s holds no Badger, Pebble, goleveldb or bbolt store", dir)
}

func isBolt(head []byte) bool {
	return len(head) >= boltMagicOffset+4 && binary.NativeEndian.Uint32(head[boltMagicOffset:]) == boltMagic
}

// newestOptions returns the name of the OPTIONS file that counts, or "" if there is none.
func newestOptions(names []string) (newest string) {
	for _, name := range names {
		number, isOptions := strings.CutPrefix(name, "OPTIONS-")
		if !isOptions || strings.Trim(number, "0123456789") != "" {
			continue
		}
		if len(name) > len(newest) || len(name) == len(newest) && name > newest {
			newest = name
		}
	}
	return newest
}

// readHead returns the start of a regular file, and nil if there is no such file.
func readHead(path string) ([]byte, error) {
	info, err := os.Stat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, nil
	case err != nil:
		return nil, err
	case !info.Mode().IsRegular():
		return nil, nil
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(file, headBytes))
}

func listNames(dir string) ([]string, error) {
	entries, err := os.ReadDir(dir)
	var names []string
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return names, err
}
