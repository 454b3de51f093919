// Package secret holds the encryption keys that a command was given.
package secret

import (
	"io/fs"
	"os"

	"github.com/tamisdb/tamis"
	"github.com/tamisdb/tamis/internal/bridge"
	"github.com/tamisdb/tamis/internal/seal"
	"github.com/tamisdb/tamis/internal/secretfile"
	"github.com/tamisdb/tamis/internal/storedir"
	"github.com/tamisdb/tamis/vfs"
)

// Keys is the keys of --secret-file, as the public and the internal packages take them. Both are nil without it.
type Keys struct {
	Keyring *tamis.Keyring
	Ring    *seal.Ring
	file    fs.FileInfo
}

// LoadKeys reads the keys of --secret-file, or of the file that the environment names.
func (s *Keys) LoadKeys(name string, given bool) error {
	keyring, err := secretfile.Keyring(name, given)
	if err != nil || keyring == nil {
		return err
	}
	s.file, err = os.Stat(secretfile.Name(name))
	if err != nil {
		return err
	}
	s.Keyring = keyring
	s.Ring = bridge.Get[*tamis.DB, *tamis.Options]().Ring(&tamis.Options{Keyring: keyring})
	return nil
}

// IsSecretFile reports whether the keys were read from that file.
func (s Keys) IsSecretFile(info fs.FileInfo) bool { return s.file != nil && os.SameFile(s.file, info) }

// Directory returns the store's directory at a path.
func (s Keys) Directory(path string) storedir.Dir {
	return storedir.Dir{FS: vfs.OS(), Path: path, Keys: s.Ring}
}

// WouldEncrypt reports whether there are keys, and dir has a store that is plain so far.
func (s Keys) WouldEncrypt(dir string) bool {
	if s.Ring == nil {
		return false
	}
	m, err := s.Directory(dir).ReadSnapshot(storedir.ManifestName)
	return err == nil && m.SealedFrom == 0
}
