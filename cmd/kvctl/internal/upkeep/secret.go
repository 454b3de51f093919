package upkeep

import (
	"crypto/rand"

	"github.com/spf13/cobra"

	"github.com/tamisdb/tamis/cmd/kvctl/internal/cmdline"
	"github.com/tamisdb/tamis/cmd/kvctl/internal/console"
	"github.com/tamisdb/tamis/internal/seal"
)

// NewSecret returns the command secret.
func NewSecret(con *console.Console) *cobra.Command {
	return &cobra.Command{
		Use:   "secret",
		Short: "Print a new key, to encrypt a store with",
		Long: `Print a new random key. Keep it in a file, and name that to any command with
--secret-file or TAMIS_SECRET_FILE. Without the key, nothing can be read or saved.

To encrypt a store that exists, run compact with the key. To change the key, put
the new one on the file's first line and the old one after it, and run compact.`,
		Example: `  (umask 077 && set -C && kvctl secret > store.secret)
  kvctl put private pin 1234 --secret-file store.secret`,
		Args:              cmdline.ArgsOfUse,
		PersistentPreRunE: func(*cobra.Command, []string) error { return nil }, // the file may be the one that is being made
		RunE: func(*cobra.Command, []string) error {
			key := make([]byte, seal.KeyBytes)
			_, _ = rand.Read(key) // never fails
			con.Printf("%x\n", key)
			return nil
		},
	}
}
