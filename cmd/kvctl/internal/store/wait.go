package store

import (
	"context"
	"errors"
	"math/rand/v2"
	"time"

	"github.com/spf13/cobra"

	"github.com/tamisdb/tamis"
	"github.com/tamisdb/tamis/cmd/kvctl/internal/console"
	"github.com/tamisdb/tamis/internal/storedir"
)

// maxLockPause bounds the pauses between tries to open a store.
const maxLockPause = 30 * time.Millisecond

// LockWait is the flag --wait, of a command that opens a store for writing.
type LockWait struct {
	// RewritesAll says that the command leaves none of the store's old files, and so none that is plain.
	RewritesAll bool

	con     *console.Console
	cmd     *cobra.Command
	timeout time.Duration
}

// WaitFlag gives a command --wait.
func WaitFlag(con *console.Console, cmd *cobra.Command) *LockWait {
	w := &LockWait{con: con, cmd: cmd}
	cmd.Flags().Var(w, "wait", "wait up to this long for another writer to end, as in 10s")
	return w
}

func (w *LockWait) Type() string { return "DURATION" }

func (w *LockWait) String() string {
	if w.timeout == 0 {
		return ""
	}
	return w.timeout.String()
}

func (w *LockWait) Set(text string) (err error) {
	w.timeout, err = time.ParseDuration(text)
	if err != nil || w.timeout < 0 {
		return errors.New("it must be a time with its unit, as in 500ms, 10s or 2m")
	}
	return nil
}

// WithExisting opens a store that must exist, with its own options.
func (w *LockWait) WithExisting(dir string, use func(*tamis.DB) error) error {
	return w.WithStore(dir, func(opts *tamis.Options) { opts.MustExist = true }, use)
}

// WithStore opens a store for writing, runs use, and closes the store. Adjust, unless nil, may
// change the store's own options. Those are read for each try, since the last writer may have set them.
func (w *LockWait) WithStore(dir string, adjust func(*tamis.Options), use func(*tamis.DB) error) error {
	ctx, start := w.cmd.Context(), time.Now()
	for {
		opts := OptionsOf(w.con, dir)
		if adjust != nil {
			adjust(opts)
		}
		encrypts := w.con.WouldEncrypt(dir)
		db, err := Open(w.con, dir, opts)
		left := w.timeout - time.Since(start)
		switch {
		case err == nil:
			if encrypts && !w.RewritesAll {
				w.con.Warnf("%s was not encrypted, and from now on opens only with the key. kvctl compact, with no range, encrypts what it held before", dir)
			}
			return UseAndClose(dir, db, use)
		case !storedir.WorthWaiting(err) || left <= 0:
			return Advise(dir, err)
		case ctx.Err() != nil:
			return context.Cause(ctx)
		}
		time.Sleep(min(rand.N(maxLockPause), left)) // at random, so that waiters do not move in step
	}
}
