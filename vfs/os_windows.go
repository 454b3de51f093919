package vfs

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/windows"
)

func openFile(name string, flag int, _ fs.FileMode) (*os.File, error) {
	access, disposition := uint32(windows.GENERIC_READ), uint32(windows.OPEN_EXISTING)
	if flag&os.O_RDWR != 0 {
		access |= windows.GENERIC_WRITE
	}
	attributes := uint32(windows.FILE_ATTRIBUTE_NORMAL)
	switch {
	case flag&os.O_EXCL != 0:
		disposition = windows.CREATE_NEW
	case flag&os.O_CREATE != 0:
		disposition = windows.OPEN_ALWAYS // and truncate afterwards, as package os does
	default:
		attributes |= windows.FILE_FLAG_BACKUP_SEMANTICS // it may be a directory
	}
	f, err := openShared(name, access, disposition, attributes)
	if err != nil || flag&os.O_TRUNC == 0 {
		return f, err
	}
	if err := f.Truncate(0); err != nil {
		f.Close()
		return nil, err
	}
	return f, nil
}

// openShared adds FILE_SHARE_DELETE, which os.OpenFile leaves out, so that an
// open file can be removed or replaced. Children do not inherit the handle.
func openShared(name string, access, disposition, attributes uint32) (*os.File, error) {
	path, err := windows.UTF16PtrFromString(name)
	if err != nil {
		return nil, pathError("open", name, err)
	}
	const share = windows.FILE_SHARE_READ | windows.FILE_SHARE_WRITE | windows.FILE_SHARE_DELETE
	var handle windows.Handle
	err = onPath(func() (err error) {
		handle, err = windows.CreateFile(path, access, share, nil, disposition, attributes, 0)
		return err
	})
	if err != nil {
		return nil, pathError("open", name, err)
	}
	return os.NewFile(uintptr(handle), name), nil
}

func rename(oldName, newName string) error {
	err := moveFile(oldName, newName)
	if err == nil {
		return nil
	}
	// MoveFileEx cannot replace a file that is open. os.Root's rename can, by
	// asking for POSIX semantics, but it does not reach outside its directory.
	// Nor does it write through, so it is durable only after syncDir.
	if dir := filepath.Dir(oldName); errors.Is(err, windows.ERROR_ACCESS_DENIED) && dir == filepath.Dir(newName) {
		root, err := os.OpenRoot(dir)
		if err != nil {
			return err
		}
		defer root.Close()
		return root.Rename(filepath.Base(oldName), filepath.Base(newName))
	}
	return &os.LinkError{Op: "rename", Old: oldName, New: newName, Err: err}
}

func moveFile(oldName, newName string) error {
	if info, err := os.Lstat(newName); err == nil && info.IsDir() {
		return windows.ERROR_ALREADY_EXISTS // as on other systems
	}
	from, err := windows.UTF16PtrFromString(oldName)
	if err != nil {
		return err
	}
	to, err := windows.UTF16PtrFromString(newName)
	if err != nil {
		return err
	}
	flags := uint32(windows.MOVEFILE_WRITE_THROUGH)
	// Replacing is documented for files only, and would put a directory in a file's place.
	if info, err := os.Lstat(oldName); err != nil || !info.IsDir() {
		flags |= windows.MOVEFILE_REPLACE_EXISTING
	}
	return windows.MoveFileEx(from, to, flags)
}

// syncDir needs a handle that may write, which os.Open does not give. [MS-FSA],
// "Server Requests Flushing Cached Data", has it persist the directory's
// structure. The FAT driver accepts the call but flushes only the root.
func syncDir(dir string) error {
	f, err := openShared(dir, windows.GENERIC_WRITE, windows.OPEN_EXISTING, windows.FILE_FLAG_BACKUP_SEMANTICS)
	if err != nil {
		return err
	}
	defer f.Close()
	err = f.Sync()
	if errors.Is(err, windows.ERROR_INVALID_FUNCTION) || errors.Is(err, errors.ErrUnsupported) {
		return nil // a network share has no way to flush a directory
	}
	return portable(err)
}

func (f osFile) WriteAt(p []byte, offset int64) (int, error) {
	n, err := f.File.WriteAt(p, offset)
	return n, portable(err)
}

// Sync opens a file from Open again, since flushing needs a handle that may write.
func (f osFile) Sync() error {
	err := f.File.Sync()
	if !errors.Is(err, windows.ERROR_ACCESS_DENIED) {
		return portable(err)
	}
	writable, err := openFile(f.Name(), os.O_RDWR, 0)
	if err != nil {
		return err
	}
	defer writable.Close()
	return portable(writable.Sync())
}

func (f osFile) Close() error { return portable(f.File.Close()) }
