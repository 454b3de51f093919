package main

import (
	"crypto/rand"

	"github.com/spf13/cobra"

	"github.com/tamisdb/tamis"
	"github.com/tamisdb/tamis/internal/seal"
	"github.com/tamisdb/tamis/internal/secretfile"
	"github.com/tamisdb/tamis/internal/storedir"
	"github.com/tamisdb/tamis/vfs"
)

func newSecret(con *console) *cobra.Command {
	return &cobra.Command{
		Use:   "secret",
		Short: "Print a new key, to encrypt a store with",
		Long: `Print a new random key. Keep it in a file, and name that to any command with
--secret-file or TAMIS_SECRET_FILE. Without the key, nothing can be read or saved.

To encrypt a store that exists, run compact with the key. To change the key, put
the new one on the file's first line and the old one after it, and run compact.`,
		Example: `  (umask 077 && set -C && kvctl secret > store.secret)
  kvctl put private pin 1234 --secret-file store.secret`,
		Args:              argsOfUse,
		PersistentPreRunE: func(*cobra.Command, []string) error { return nil }, // the file may be the one that is being made
		RunE: func(*cobra.Command, []string) error {
			key := make([]byte, seal.KeyBytes)
			_, _ = rand.Read(key) // never fails
			con.printf("%x\n", key)
			return nil
		},
	}
}

// secrets is the keys of --secret-file, as the public and the internal packages take them. Both are nil without it.
type secrets struct {
	keyring *tamis.Keyring
	ring    *seal.Ring
}

// addSecretFlag gives all commands the flag.
func addSecretFlag(con *console, root *cobra.Command) {
	name := root.PersistentFlags().String(secretfile.Flag, "", secretfile.Usage)
	flag := root.PersistentFlags().Lookup(secretfile.Flag)
	flag.Value = &singleValue{Value: flag.Value}
	root.PersistentPreRunE = func(cmd *cobra.Command, _ []string) error {
		err := con.secrets.load(*name, flag.Changed)
		if cmd.Name() == "help" || cmd.Name() == "completion" || cmd.Name() == cobra.ShellCompRequestCmd {
			return nil
		}
		return err
	}
}

func (s *secrets) load(name string, given bool) error {
	keys, err := secretfile.Keys(name, given)
	if err != nil || keys == nil {
		return err
	}
	s.keyring, err = tamis.NewKeyring(keys...)
	if err != nil {
		return err
	}
	s.ring, err = seal.NewRing(keys...)
	return err
}

// directory returns the store's directory at a path.
func (s secrets) directory(path string) storedir.Dir {
	return storedir.Dir{FS: vfs.OS(), Path: path, Keys: s.ring}
}

// wouldEncrypt reports whether there are keys, and dir has a store that is plain so far.
func (s secrets) wouldEncrypt(dir string) bool {
	if s.ring == nil {
		return false
	}
	m, err := s.directory(dir).ReadSnapshot(storedir.ManifestName)
	return err == nil && m.SealedFrom == 0
}
