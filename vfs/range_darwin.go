package vfs

const (
	setRange, getRange = 90, 92 // F_OFD_SETLK and F_OFD_GETLK of <sys/fcntl.h>, which package unix lacks
	rangesIgnoreFlock  = false
)
