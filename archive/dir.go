package archive

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/tamisdb/tamis"
	"github.com/tamisdb/tamis/internal/storedir"
	"github.com/tamisdb/tamis/vfs"
)

const (
	// An object is written under a name that starts so, and then renamed.
	temporaryPrefix = ".tamis-put-"
	// One that has not been written to for this long was left by a crash.
	abandonedTime = time.Hour
)

// Dir returns the Storage whose objects are the files in a directory. A missing one lists as empty,
// and the first Put makes it, open to its owner alone. Files get the directory's permissions.
func Dir(path string) Storage { return &directory{dir: storedir.Dir{FS: vfs.OS(), Path: path}} }

type directory struct {
	dir storedir.Dir

	mu       sync.Mutex
	prepared bool
}

// path fails once ctx has ended, and for a name that leads elsewhere.
func (d *directory) path(ctx context.Context, name string) (string, error) {
	if d.dir.Path == "" || !filepath.IsLocal(name) || filepath.Base(name) != name || name == "." {
		return "", fmt.Errorf("%w: %q in %q is not the name of an object", tamis.ErrInvalid, name, d.dir.Path)
	}
	return d.dir.Join(name), context.Cause(ctx)
}

func (d *directory) Put(ctx context.Context, name string, r io.Reader) error {
	path, err := d.path(ctx, name)
	if err != nil {
		return err
	}
	if err := d.prepare(); err != nil {
		return err
	}
	temporary := d.dir.Join(temporaryPrefix + rand.Text())
	err = d.write(temporary, r)
	if err == nil {
		err = context.Cause(ctx)
	}
	if err == nil {
		err = d.dir.FS.Rename(temporary, path)
	}
	if err != nil {
		_ = d.dir.FS.Remove(temporary) // or a later prepare does
		return err
	}
	return d.dir.Sync()
}

func (d *directory) write(path string, r io.Reader) error {
	file, err := d.dir.FS.Create(path)
	if err != nil {
		return err
	}
	_, err = io.Copy(io.NewOffsetWriter(file, 0), r)
	if err == nil {
		err = file.Sync()
	}
	return errors.Join(err, file.Close())
}

// prepare makes the directory, and clears away what crashes have left. It does so once, so
// that a disk that is unmounted later gives an error, and not an archive without its base.
func (d *directory) prepare() error {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.prepared {
		return nil
	}
	made, err := d.dir.Make()
	if made && err == nil {
		err = os.Chmod(d.dir.Path, 0o700)
	}
	if err != nil {
		return err
	}
	names, err := d.dir.List()
	for _, name := range names {
		if !strings.HasPrefix(name, temporaryPrefix) {
			continue
		}
		if info, err := os.Stat(d.dir.Join(name)); err == nil && time.Since(info.ModTime()) > abandonedTime {
			_ = os.Remove(d.dir.Join(name)) // it only takes space
		}
	}
	d.prepared = err == nil
	return err
}

func (d *directory) Get(ctx context.Context, name string) (io.ReadCloser, error) {
	path, err := d.path(ctx, name)
	if err != nil {
		return nil, err
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	return file, nil
}

func (d *directory) List(ctx context.Context) ([]string, error) {
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	entries, err := os.ReadDir(d.dir.Path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	var names []string
	for _, e := range entries {
		if !e.IsDir() && !strings.HasPrefix(e.Name(), temporaryPrefix) {
			names = append(names, e.Name())
		}
	}
	return names, nil
}

func (d *directory) Delete(ctx context.Context, name string) error {
	path, err := d.path(ctx, name)
	if err != nil {
		return err
	}
	if err := d.dir.FS.Remove(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}
