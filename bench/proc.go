package main

import (
	"errors"
	"fmt"
	"os"
	"runtime/debug"
	"strconv"
	"strings"
)

// procCounter returns a number from one of Linux's files about this process.
// It reads nothing unless the figure is wanted, so other rows work elsewhere.
func (t *trial) procCounter(f figure, file, name string) (float64, error) {
	if !t.wants(f) {
		return 0, nil
	}
	path := "/proc/self/" + file
	text, err := os.ReadFile(path)
	if err != nil {
		return 0, fmt.Errorf("the row %s needs Linux: %w", t.scenario.rowID(f), err)
	}
	for line := range strings.Lines(string(text)) {
		if fields := strings.Fields(line); len(fields) > 1 && fields[0] == name+":" {
			return strconv.ParseFloat(fields[1], 64)
		}
	}
	return 0, fmt.Errorf("%s has no %s", path, name)
}

// writeCounters are Linux's two counts of the bytes that this process has written.
// The first misses what goes through maps, and the second what goes to pages
// that are dirty already, such as those of a recycled log.
type writeCounters struct{ byCalls, dirtied float64 }

func (c writeCounters) since(before writeCounters) float64 {
	return max(c.byCalls-before.byCalls, c.dirtied-before.dirtied)
}

func (t *trial) bytesWritten() (writeCounters, error) {
	f := figWriteAmp
	if t.wants(figManifest) {
		f = figManifest
	}
	byCalls, callsErr := t.procCounter(f, "io", "wchar")
	dirtied, dirtiedErr := t.procCounter(f, "io", "write_bytes")
	return writeCounters{byCalls, dirtied}, errors.Join(callsErr, dirtiedErr)
}

func (t *trial) memory() error {
	if !t.wants(figResident, figPeakResident) {
		return nil
	}
	debug.FreeOSMemory()
	for f, name := range map[figure]string{figResident: "VmRSS", figPeakResident: "VmHWM"} {
		kibibytes, err := t.procCounter(f, "status", name)
		if err != nil {
			return err
		}
		t.record(f, "", kibibytes/1024)
	}
	return nil
}
