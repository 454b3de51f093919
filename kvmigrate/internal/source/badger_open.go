package source

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"

	"github.com/dgraph-io/badger/v4"
)

// tornLog matches the error of a read-only Open that finds a memtable's log longer than its records.
// Badger gives the file's number and the end of the records in no other way.
var tornLog = regexp.MustCompile(`(?s)while opening fid: (\d+).*end offset: (\d+) < size`)

func (s *Store) openBadger(ctx context.Context) (scanner, error) {
	if err := s.lock(s.path); err != nil {
		return nil, err
	}
	dir, err := s.newShadow()
	if err != nil {
		return nil, err
	}
	logBytes, err := shadowBadger(dir, s.path, cmp.Or(s.logDir, s.path))
	if err != nil {
		return nil, err
	}
	complaints := &badgerLog{}
	options := badger.DefaultOptions(string(dir)).WithReadOnly(true).WithLogger(complaints).WithMetricsEnabled(false)
	options.BypassLockGuard = true // the store's own directory is locked
	options.VerifyValueChecksum = true
	options.BlockCacheSize = 8 << 20                           // a scan reads each block once
	options.MemTableSize = max(options.MemTableSize, logBytes) // Badger exits if a log does not fit
	if err := s.checkBadger(ctx, &options); err != nil {
		return nil, err
	}
	db, err := openCuttingLogs(ctx, dir, options)
	if err != nil {
		return nil, err
	}
	s.hold(db)
	complaints.clear() // that it could not delete an empty log
	return &badgerScanner{db: db, complaints: complaints}, nil
}

// shadowBadger fills the shadow, and returns the size of the largest log of a memtable.
func shadowBadger(dir shadow, storeDir, valueDir string) (logBytes int64, err error) {
	files, err := filesWithData(storeDir)
	if err != nil {
		return 0, err
	}
	for name, size := range files {
		switch {
		case filepath.Ext(name) == ".mem":
			logBytes = max(logBytes, size)
			err = dir.copy(storeDir, name)
		case filepath.Ext(name) == ".sst", name == badger.ManifestFilename, name == badger.KeyRegistryFileName:
			err = dir.link(storeDir, name)
		}
		if err != nil {
			return 0, err
		}
	}
	files, err = filesWithData(valueDir)
	if err != nil {
		return 0, err
	}
	for name := range files {
		if filepath.Ext(name) != ".vlog" {
			continue
		}
		if err := dir.link(valueDir, name); err != nil {
			return 0, err
		}
	}
	return logBytes, nil
}

// filesWithData returns sizes by name. It leaves out the empty files that a crash may leave, which Badger cannot open to read.
func filesWithData(dir string) (map[string]int64, error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	sizes := map[string]int64{}
	for _, entry := range entries {
		info, err := os.Stat(filepath.Join(dir, entry.Name()))
		if err != nil {
			return nil, err
		}
		if info.Size() > 0 {
			sizes[entry.Name()] = info.Size()
		}
	}
	return sizes, nil
}

// openCuttingLogs cuts the copies of the logs where a writer's Open would, one for each try.
// It opens the store as managed, so that versions which a program chose itself are seen too.
func openCuttingLogs(ctx context.Context, dir shadow, options badger.Options) (*badger.DB, error) {
	for ctx.Err() == nil {
		db, err := badger.OpenManaged(options)
		if err == nil {
			return db, nil
		}
		match := tornLog.FindStringSubmatch(err.Error())
		if match == nil {
			return nil, err
		}
		number, numberErr := strconv.Atoi(match[1])
		end, endErr := strconv.ParseInt(match[2], 10, 64)
		if err := errors.Join(numberErr, endErr); err != nil {
			return nil, err
		}
		if err := os.Truncate(dir.path(fmt.Sprintf("%05d.mem", number)), end); err != nil {
			return nil, err
		}
	}
	return nil, context.Cause(ctx)
}
