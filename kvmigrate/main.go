// Kvmigrate copies a Badger, Pebble, goleveldb or bbolt store into a new Tamis store. Run "kvmigrate --help".
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/spf13/pflag"

	"github.com/tamisdb/tamis/internal/interrupt"
	"github.com/tamisdb/tamis/internal/secretfile"
	"github.com/tamisdb/tamis/kvmigrate/internal/loss"
)

const help = `Usage: kvmigrate [flags] OLD NEWDIR

Kvmigrate copies a store into a new Tamis store, and then compares the two.
OLD is the directory of a Badger, Pebble or goleveldb store, or a bbolt file. It is only read.
NEWDIR must be missing or empty.

Flags:
%s
If Tamis cannot hold something, kvmigrate names it and makes no store, unless you accept that loss:
%s
`

// statusFailed is kvctl's status for a failure.
const statusFailed = 2

func main() {
	if err := run(interrupt.Context(), os.Args[1:], os.Stdout, os.Stderr); err != nil {
		fmt.Fprintln(os.Stderr, "kvmigrate:", err)
		os.Exit(statusFailed)
	}
}

func run(ctx context.Context, args []string, stdout, stderr io.Writer) error {
	flags := pflag.NewFlagSet("kvmigrate", pflag.ContinueOnError)
	flags.Usage = func() { fmt.Fprintf(stdout, help, flags.FlagUsages(), loss.Meanings()) }
	accept := flags.StringSlice("accept", nil, "go on in spite of these `LOSSES`, with commas between them")
	logDir := flags.String("log-dir", "", "the `DIR` that is Badger's ValueDir or Pebble's WALDir, if the store has one")
	secret := flags.String(secretfile.Flag, "", "encrypt the new store with the first key in this `FILE` (default: $"+secretfile.Variable+")")
	err := flags.Parse(args)
	switch {
	case errors.Is(err, pflag.ErrHelp):
		return nil
	case err != nil:
		return fmt.Errorf("%w; see kvmigrate --help", err)
	case flags.NArg() != 2 || flags.Arg(0) == "" || flags.Arg(1) == "":
		return errors.New("name the old store and the new directory: kvmigrate OLD NEWDIR; see kvmigrate --help")
	}
	m := migration{oldPath: flags.Arg(0), newDir: flags.Arg(1), logDir: *logDir, stdout: stdout, stderr: stderr}
	m.accepted, err = loss.Parse(*accept)
	if err != nil {
		return err
	}
	m.keyring, err = secretfile.Keyring(*secret, flags.Changed(secretfile.Flag))
	if err != nil {
		return err
	}
	return m.run(ctx)
}
