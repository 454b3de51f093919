// Package files reads and writes the files and pipes that a command line names.
package files

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"

	"github.com/tamisdb/tamis/cmd/kvctl/internal/console"
	"github.com/tamisdb/tamis/internal/storedir"
	"github.com/tamisdb/tamis/vfs"
)

// PipeName stands for standard input or output where a command takes a file.
const PipeName = "-"

// Input is a file or standard input, whose reads give up on Ctrl-C.
type Input struct {
	io.Reader
	io.Closer
	Name  string // for messages
	Typed bool   // it is the terminal
	Size  int64  // 0 if it is not known
}

// OpenInput opens a file, or standard input for PipeName.
func OpenInput(ctx context.Context, con *console.Console, name string) (*Input, error) {
	in, file := &Input{Name: "standard input", Closer: io.NopCloser(nil)}, con.In
	if name != PipeName {
		var err error
		if file, err = os.Open(name); err != nil {
			return nil, err
		}
		in.Name, in.Closer = name, file
	}
	info, err := file.Stat()
	if err == nil && info.IsDir() {
		err = fmt.Errorf("%s is a directory, not a file; are the arguments in the right order?", in.Name)
	}
	if err != nil {
		return nil, errors.Join(err, in.Close())
	}
	if info.Mode().IsRegular() {
		in.Size = info.Size()
	}
	in.Reader, in.Typed = console.UntilDone(ctx, file), console.IsTerminal(file)
	return in, nil
}

// WriteOutput runs write on standard output, or on a file. A regular file
// appears whole and synced, or is left as it was.
// It is as private as the stores or files that it is made from.
func WriteOutput(con *console.Console, name string, sources []string, write func(io.Writer) error) error {
	if IsStdout(con, name) {
		if err := write(con.Out); err != nil {
			return err
		}
		return con.Out.Flush()
	}
	mode := fs.FileMode(0o666)
	switch info, err := os.Stat(name); {
	case err != nil:
		if _, linkErr := os.Readlink(name); linkErr == nil { // the rename would replace it
			return fmt.Errorf("%s is a link that leads nowhere: %w", name, err)
		}
	case !info.Mode().IsRegular(): // a device or a named pipe
		file, err := os.OpenFile(name, os.O_WRONLY, 0)
		if err != nil {
			return err
		}
		return errors.Join(write(file), file.Close())
	case con.IsSecretFile(info):
		return fmt.Errorf("%s is the secret file, so it was left alone", name)
	default:
		mode = info.Mode().Perm()
		if name, err = filepath.EvalSymlinks(name); err != nil {
			return err
		}
	}
	return replaceFile(name, mode, sources, write)
}

// RefuseStoreFile keeps an output from replacing the manifest or a numbered file of any store.
func RefuseStoreFile(name string) error {
	dir, base := filepath.Dir(name), filepath.Base(name)
	_, err := os.Stat(filepath.Join(dir, storedir.ManifestName))
	if err == nil && (base == storedir.ManifestName || storedir.FileNumber(base) != 0) {
		return fmt.Errorf("%s is a file of the store %s, so it was left alone", name, dir)
	}
	return nil
}

// IsStdout is also true of names such as /dev/stdout, behind which there may be a file that must not be replaced.
func IsStdout(con *console.Console, name string) bool {
	named, namedErr := os.Stat(name)
	out, outErr := con.OutFile.Stat()
	return name == PipeName || namedErr == nil && outErr == nil && os.SameFile(named, out)
}

// MayShowOnScreen reports whether what is written to name may reach the terminal, if only through a pager.
func MayShowOnScreen(con *console.Console, name string) bool {
	out, err := con.OutFile.Stat()
	return IsStdout(con, name) && (err != nil || !out.Mode().IsRegular())
}

func replaceFile(name string, mode fs.FileMode, sources []string, write func(io.Writer) error) error {
	models, err := describeAll(sources)
	if err != nil {
		return err
	}
	for _, model := range models {
		mode &= model.Mode() | 0o600 // from the start, since whoever has opened a file can go on reading it
	}
	temporary := fmt.Sprintf("%s.%08x.tmp", name, rand.Uint32())
	file, err := os.OpenFile(temporary, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return fmt.Errorf("create %s: %w", name, errors.Unwrap(err))
	}
	defer os.Remove(temporary)
	for _, model := range models {
		err = cmp.Or(err, vfs.OS().(vfs.Restricter).Restrict(temporary, model))
	}
	if err == nil {
		err = write(file)
	}
	if err == nil {
		err = file.Sync()
	}
	if err := errors.Join(err, file.Close()); err != nil {
		return err
	}
	if err := os.Rename(temporary, name); err != nil {
		return err
	}
	return vfs.OS().SyncDir(filepath.Dir(name))
}

// describeAll leaves out pipes and devices, whose modes say nothing of their data.
func describeAll(names []string) (infos []fs.FileInfo, err error) {
	for _, name := range names {
		if name == PipeName {
			continue
		}
		info, err := os.Stat(name)
		if err != nil {
			return nil, err
		}
		if info.Mode().IsRegular() {
			infos = append(infos, info)
		}
		if info.IsDir() {
			models, err := storedir.Dir{FS: vfs.OS(), Path: name}.Models()
			if err != nil {
				return nil, err
			}
			infos = append(infos, models...)
		}
	}
	return infos, nil
}

// RefuseInside keeps a command from writing to name within the store that it reads.
func RefuseInside(dir, name string) error {
	if name == "" {
		return errors.New("the name to write to is empty")
	}
	store, err := os.Stat(dir)
	if err != nil || !store.IsDir() || name == PipeName {
		return nil //nolint:nilerr // opening the store says what is wrong with it
	}
	path, err := filepath.Abs(name)
	for ; err == nil && path != filepath.Dir(path); path = filepath.Dir(path) {
		resolved, _ := filepath.EvalSymlinks(path) // fails for what is not made yet
		path = cmp.Or(resolved, path)
		if info, err := os.Stat(path); err == nil && os.SameFile(store, info) {
			return fmt.Errorf("%s is inside the store; write it somewhere else", name)
		}
	}
	return err
}
