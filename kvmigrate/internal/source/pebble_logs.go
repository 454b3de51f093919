package source

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// findPebbleLogs returns the directory with the store's newest writes. Pebble would take any other for one with no writes.
func (s *Store) findPebbleLogs(recorded map[string]string) (string, error) {
	own, known, err := s.recordedLogDir(recorded["wal_dir"])
	switch {
	case err != nil:
		return "", err
	case known && (s.logDir == "" || sameFile(s.logDir, own)):
		return own, nil
	case known:
		return "", errors.New("it has its logs with it; leave out --log-dir")
	case s.logDir == "":
		return "", fmt.Errorf("its newest writes are in the WALDir %s; name that with --log-dir", own)
	case filepath.IsAbs(own) && exists(own) && !sameFile(s.logDir, own):
		return "", fmt.Errorf("its WALDir is %s, which is still there, and not %s", own, s.logDir)
	}
	names, err := listNames(s.logDir)
	if err != nil {
		return "", err
	}
	if !slices.ContainsFunc(names, isPebbleLog) && recorded["disable_wal"] != "true" {
		return "", fmt.Errorf("%s holds no log; the store's WALDir was %s", s.logDir, own)
	}
	return s.logDir, nil
}

// recordedLogDir interprets a store's wal_dir. The result is known if it does not depend on where the store was written.
func (s *Store) recordedLogDir(walDir string) (dir string, known bool, err error) {
	if relative, found := strings.CutPrefix(walDir, "{store_path}"); found {
		return filepath.Join(s.path, relative), true, nil
	}
	names, err := listNames(s.path)
	if err != nil {
		return "", false, err
	}
	// A checkpoint has copies of the logs, but still names the WALDir of its origin. It has no LOCK until it is opened.
	checkpoint := !slices.Contains(names, "LOCK") && slices.ContainsFunc(names, isPebbleLog)
	if walDir == "" || checkpoint || filepath.IsAbs(walDir) && sameFile(walDir, s.path) {
		return s.path, true, nil
	}
	return walDir, false, nil
}

func isPebbleLog(name string) bool { return filepath.Ext(name) == ".log" }

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func sameFile(a, b string) bool {
	first, firstErr := os.Stat(a)
	second, secondErr := os.Stat(b)
	return firstErr == nil && secondErr == nil && os.SameFile(first, second)
}
