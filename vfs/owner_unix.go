//go:build unix

package vfs

import (
	"errors"
	"io/fs"
	"os"
	"syscall"
)

const (
	ownerAll fs.FileMode = 0o700
	groupAll fs.FileMode = 0o070
	otherAll fs.FileMode = 0o007
)

// handOver gives a new file its directory's group, and for root the owner too.
func handOver(f *os.File, dir fs.FileInfo, perm fs.FileMode) {
	want, isRoot := ownerOf(dir), os.Geteuid() == 0
	if want.group == os.Getegid() && (!isRoot || want.user == 0) {
		return
	}
	if !want.take(f) || !isRoot {
		return
	}
	// Root acts for others here, and its own umask must not shut their group out.
	if info, err := f.Stat(); err == nil {
		_ = f.Chmod(info.Mode() | perm&groupAll)
	}
}

// Restrict implements Restricter.
func (osFS) Restrict(name string, model fs.FileInfo) error {
	f, err := os.Open(name)
	if err != nil {
		return err
	}
	defer f.Close()
	return restrict(f, model)
}

func restrict(f *os.File, model fs.FileInfo) error {
	info, err := f.Stat()
	if err != nil {
		return err
	}
	allowed := model.Mode() | ownerAll
	if want := ownerOf(model); want != ownerOf(info) && !want.take(f) {
		allowed &^= groupAll &^ (allowed & otherAll << 3) // to the model, f's group is just others
	}
	if extra := info.Mode().Perm() &^ allowed; extra != 0 {
		return ignoreNoModes(f.Chmod(info.Mode() &^ extra))
	}
	return nil
}

// ignoreNoModes is for a file system such as FAT, where the mount sets all modes, and for a directory that is someone else's.
func ignoreNoModes(err error) error {
	if errors.Is(err, errors.ErrUnsupported) || errors.Is(err, syscall.EPERM) {
		return nil
	}
	return err
}

// An owner is as Chown takes it, with -1 for unknown.
type owner struct{ user, group int }

func ownerOf(info fs.FileInfo) owner {
	if stat, ok := info.Sys().(*syscall.Stat_t); ok {
		return owner{int(stat.Uid), int(stat.Gid)}
	}
	return owner{-1, -1}
}

// take reports whether f now has the group. Only root may change the user, or pick a group that it is not in.
func (o owner) take(f *os.File) bool {
	if os.Geteuid() != 0 {
		o.user = -1
	}
	return f.Chown(o.user, o.group) == nil
}
