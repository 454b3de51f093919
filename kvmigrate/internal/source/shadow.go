package source

import (
	"errors"
	"io"
	"os"
	"path/filepath"
)

// A shadow is a private temporary directory that a library opens in place of the store's.
// Whatever the library creates or removes, it does so here.
type shadow string

func (s *Store) newShadow() (shadow, error) {
	dir, err := os.MkdirTemp("", "kvmigrate-")
	if err != nil {
		return "", err
	}
	s.hold(shadow(dir))
	return shadow(dir), nil
}

func (s shadow) path(name string) string { return filepath.Join(string(s), name) }

// link is for a file that the library opens only to read.
func (s shadow) link(dir, name string) error {
	target, err := filepath.Abs(filepath.Join(dir, name))
	if err != nil {
		return err
	}
	return os.Symlink(target, s.path(name))
}

// copy is for a file that has to be changed.
func (s shadow) copy(dir, name string) error {
	from, err := os.Open(filepath.Join(dir, name))
	if err != nil {
		return err
	}
	defer from.Close()
	to, err := os.OpenFile(s.path(name), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(to, from)
	return errors.Join(err, to.Close())
}

func (s shadow) Close() error { return os.RemoveAll(string(s)) }
