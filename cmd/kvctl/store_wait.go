package main

import (
	"context"
	"errors"
	"math/rand/v2"
	"time"

	"github.com/spf13/cobra"

	"github.com/tamisdb/tamis"
	"github.com/tamisdb/tamis/internal/storedir"
)

// maxLockPause bounds the pauses between tries to open a store.
const maxLockPause = 30 * time.Millisecond

// lockWait is the flag --wait, of a command that opens a store for writing.
type lockWait struct {
	con     *console
	cmd     *cobra.Command
	timeout time.Duration
}

func waitFlag(con *console, cmd *cobra.Command) *lockWait {
	w := &lockWait{con: con, cmd: cmd}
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
	return w.withStore(dir, func(opts *tamis.Options) { opts.MustExist = true }, use)
}

// withStore opens a store for writing, runs use, and closes the store. Adjust, unless nil, may
// change the store's own options. Those are read for each try, since the last writer may have set them.
func (w *lockWait) withStore(dir string, adjust func(*tamis.Options), use func(*tamis.DB) error) error {
	ctx, start := w.cmd.Context(), time.Now()
	for {
		opts := w.con.optionsOf(dir)
		if adjust != nil {
			adjust(opts)
		}
		encrypts := w.con.wouldEncrypt(dir)
		db, err := w.con.openStore(dir, opts)
		left := w.timeout - time.Since(start)
		switch {
		case err == nil:
			if encrypts && w.cmd.Name() != "compact" {
				w.con.warnf("%s was not encrypted, and from now on opens only with the key. kvctl compact encrypts what it held before", dir)
			}
			return useAndClose(dir, db, use)
		case !storedir.WorthWaiting(err) || left <= 0:
			return advise(dir, err)
		case ctx.Err() != nil:
			return context.Cause(ctx)
		}
		time.Sleep(min(rand.N(maxLockPause), left)) // at random, so that waiters do not move in step
	}
}
