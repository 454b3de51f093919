//go:build !(darwin || linux || windows)

package vfs

import "errors"

func lockRange(uintptr, int64, int64) error           { return errors.ErrUnsupported }
func unlockRange(uintptr, int64, int64) error         { return errors.ErrUnsupported }
func rangeLocked(uintptr, int64, int64) (bool, error) { return false, errors.ErrUnsupported }
