package main

import (
	"cmp"
	"errors"
	"io/fs"
	"path/filepath"
	"slices"
	"time"
)

// A directorySize sums the lengths of a store's files.
type directorySize struct {
	files, bytes int64
	tableBytes   int64 // with the files of large values
}

// measureDirectory passes over the files that a running store deletes meanwhile.
func measureDirectory(dir string) (size directorySize, err error) {
	err = filepath.WalkDir(dir, func(name string, file fs.DirEntry, err error) error {
		if err != nil || file.IsDir() {
			return err
		}
		info, err := file.Info()
		if errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		if err != nil {
			return err
		}
		size.files++
		size.bytes += info.Size()
		if slices.Contains([]string{".sst", ".ldb", ".blob", ".vlog"}, filepath.Ext(name)) {
			size.tableBytes += info.Size()
		}
		return nil
	})
	return size, err
}

// peakDuring returns the greatest sizes that dir has before, while and after work runs.
func peakDuring(dir string, work func() error) (directorySize, error) {
	// Looking at a file takes a few microseconds, so the pause leaves
	// the store nearly all of the processor, however many files it has.
	const pause, pausePerFile = 10 * time.Millisecond, 100 * time.Microsecond
	peak, err := measureDirectory(dir)
	if err != nil {
		return peak, err
	}
	done := make(chan error, 1)
	go func() { done <- work() }()
	var workErr, lookErr error
	for working := true; working; {
		select {
		case workErr = <-done:
			working = false
		case <-time.After(pause + time.Duration(peak.files)*pausePerFile):
		}
		now, err := measureDirectory(dir)
		peak = directorySize{max(peak.files, now.files), max(peak.bytes, now.bytes), max(peak.tableBytes, now.tableBytes)}
		lookErr = cmp.Or(lookErr, err)
	}
	return peak, errors.Join(workErr, lookErr)
}
