package main

import (
	"context"
	"errors"
	"time"

	"github.com/spf13/cobra"

	"github.com/tamisdb/tamis"
	"github.com/tamisdb/tamis/internal/storedir"
)

// waitSlice is how long one try to open a store may take, which Ctrl-C cannot cut short.
const waitSlice = 100 * time.Millisecond

// lockWait is the flag --wait, of a command that opens a store for writing.
type lockWait struct {
	cmd     *cobra.Command
	timeout time.Duration
}

func waitFlag(cmd *cobra.Command) *lockWait {
	w := &lockWait{cmd: cmd}
	cmd.Flags().Var(w, "wait", "wait up to this long for another writer to end, as in 10s")
	return w
}

func (w *lockWait) Type() string { return "DURATION" }

func (w *lockWait) String() string {
	if w.timeout == 0 {
		return ""
	}
	return w.timeout.String()
}

func (w *lockWait) Set(text string) (err error) {
	w.timeout, err = time.ParseDuration(text)
	if err != nil || w.timeout < 0 {
		return errors.New("it must be a time with its unit, as in 500ms, 10s or 2m")
	}
	return nil
}

// withExisting opens a store that must exist, with its own options.
func (w *lockWait) withExisting(dir string, use func(*tamis.DB) error) error {
	opts := optionsOf(dir)
	opts.MustExist = true
	return w.withStore(dir, opts, use)
}

// withStore opens a store for writing, runs use, and closes the store.
func (w *lockWait) withStore(dir string, opts *tamis.Options, use func(*tamis.DB) error) error {
	ctx, start, slice := w.cmd.Context(), time.Now(), *opts
	for {
		left := max(w.timeout-time.Since(start), 0)
		slice.LockTimeout = min(left, waitSlice)
		db, err := openStore(dir, &slice)
		switch {
		case err == nil:
			return useAndClose(dir, db, use)
		case !storedir.WorthWaiting(err) || left <= waitSlice:
			return advise(dir, err)
		case ctx.Err() != nil:
			return context.Cause(ctx)
		}
	}
}
