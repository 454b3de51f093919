package keys

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"github.com/tamisdb/tamis"
	"github.com/tamisdb/tamis/cmd/kvctl/internal/cmdline"
	"github.com/tamisdb/tamis/cmd/kvctl/internal/console"
	"github.com/tamisdb/tamis/cmd/kvctl/internal/escape"
	"github.com/tamisdb/tamis/cmd/kvctl/internal/rows"
	"github.com/tamisdb/tamis/cmd/kvctl/internal/store"
	"github.com/tamisdb/tamis/internal/interrupt"
)

// refreshTime is how often watch lets go of the files that the writer has replaced.
const refreshTime = 10 * time.Second

// NewWatch returns the command watch.
func NewWatch(con *console.Console) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "watch DIR",
		Short: "Print the changes as they are committed",
		Long: `Print each write as a JSON line, once no crash can take it back, until Ctrl-C.
"op" is put, delete or delete_range, or none while only other keys change.

To go on later, give the last line's "position" to --after. That never skips a
write. It repeats the last batch if only a part of that was read. The position 0
is the start of the store.

The store must keep history: its program sets KeepChangesBytes, or give
--keep-changes to kvctl compact.`,
		Example: `  kvctl watch store --prefix user:
  kvctl watch store --after 0 --limit 10`,
		Args: cmdline.ArgsOfUse,
	}
	bounds, flags := cmdline.RangeFlags(cmd), cmd.Flags()
	after := flags.String("after", "", "start after `POSITION`, and not now")
	w := watcher{con: con}
	flags.Var(&w.limit, "limit", "stop once `N` writes, and the rest of their batch, are printed")
	names, n := store.BucketFlag(cmd), escape.Flags(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		in, r, err := names.ParseWithRange(bounds, *n)
		if err != nil {
			return err
		}
		w.in = in
		if flags.Changed("after") {
			if err := w.position.UnmarshalText([]byte(*after)); err != nil {
				return fmt.Errorf("--after: %w; give one that watch has printed, or 0", err)
			}
		}
		err = store.WithReader(con, args[0], func(db *tamis.DB) error {
			if !flags.Changed("after") {
				w.position = positionOf(db)
			}
			store.WarnWithoutHistory(con, args[0], "its next write will end this command")
			return w.run(cmd.Context(), db, w.in.Keys(r))
		})
		if errors.Is(err, interrupt.Err) {
			return nil
		}
		return err
	}
	return cmd
}

func positionOf(db *tamis.DB) tamis.Position {
	s := db.Snapshot()
	defer s.Close()
	return s.Position()
}

type watcher struct {
	con      *console.Console
	in       store.Scope
	limit    cmdline.Quantity
	count    cmdline.Quantity
	position tamis.Position
	line     []byte
}

func (w *watcher) run(ctx context.Context, db *tamis.DB, r tamis.Range) error {
	ctx, cancel := context.WithCancelCause(ctx)
	var refreshing sync.WaitGroup
	defer refreshing.Wait()
	defer cancel(nil)
	refreshing.Go(func() { cancel(keepRefreshing(ctx, db)) })
	for change, err := range db.Changes(ctx, r, w.position) {
		if err != nil {
			return err
		}
		w.print(change)
		if err := w.con.Out.Flush(); err != nil || w.done() {
			return err
		}
	}
	return nil
}

func keepRefreshing(ctx context.Context, db *tamis.DB) (err error) {
	for err == nil {
		select {
		case <-time.After(refreshTime):
			err = db.Refresh()
		case <-ctx.Done():
			err = context.Cause(ctx)
		}
	}
	return err
}

func (w *watcher) done() bool { return w.limit > 0 && w.count >= w.limit }

// print gives the change's position only to its last line, since no position lies inside it.
func (w *watcher) print(change tamis.Change) {
	left := change.Batch.Len()
	if left == 0 {
		w.position = change.Position
		w.printLine(nil)
	}
	for op := range change.Batch.All() {
		left--
		if left == 0 {
			w.position = change.Position
		}
		w.printLine(w.inScope(op))
		w.count++
	}
}

func (w *watcher) printLine(op *tamis.Op) {
	w.line = rows.AppendChange(w.line[:0], op, w.position)
	_, _ = w.con.Out.Write(w.line) // Out keeps the error for Flush
}

// inScope takes the bucket's name off the keys. A range that ends past the bucket is open.
func (w *watcher) inScope(op tamis.Op) *tamis.Op {
	prefix := w.in.Prefix
	op.Key, op.Range.Start = bytes.TrimPrefix(op.Key, prefix), bytes.TrimPrefix(op.Range.Start, prefix)
	end, inside := bytes.CutPrefix(op.Range.End, prefix)
	op.Range.End = nil
	if inside {
		op.Range.End = end
	}
	return &op
}
