package vfs

import "golang.org/x/sys/unix"

const (
	setRange, getRange = unix.F_OFD_SETLK, unix.F_OFD_GETLK
	rangesIgnoreFlock  = true
)
