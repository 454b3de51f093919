package main

import (
	"fmt"
	"syscall"
	"time"
)

// processorTime returns what all the process's threads have used, in the kernel too.
func processorTime() (time.Duration, error) {
	process, err := syscall.GetCurrentProcess()
	if err != nil {
		return 0, fmt.Errorf("GetCurrentProcess: %w", err)
	}
	var created, exited, kernel, user syscall.Filetime
	if err := syscall.GetProcessTimes(process, &created, &exited, &kernel, &user); err != nil {
		return 0, fmt.Errorf("GetProcessTimes: %w", err)
	}
	return durationOf(kernel) + durationOf(user), nil
}

func durationOf(t syscall.Filetime) time.Duration {
	ticks := int64(t.HighDateTime)<<32 | int64(t.LowDateTime)
	return time.Duration(ticks) * 100 * time.Nanosecond
}
