package transfer

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"time"

	"github.com/tamisdb/tamis"
	"github.com/tamisdb/tamis/cmd/kvctl/internal/cmdline"
	"github.com/tamisdb/tamis/cmd/kvctl/internal/console"
	"github.com/tamisdb/tamis/cmd/kvctl/internal/files"
	"github.com/tamisdb/tamis/cmd/kvctl/internal/render"
	"github.com/tamisdb/tamis/cmd/kvctl/internal/rows"
	"github.com/tamisdb/tamis/cmd/kvctl/internal/store"
	"github.com/tamisdb/tamis/internal/interrupt"
)

const (
	// loadMemoryBytes is what sorting the rows of a new store may take.
	loadMemoryBytes = 64 << 20
	// badRowsShown is how many of the rows that --skip-bad leaves out are named.
	badRowsShown = 10
)

// importJob is one run of import.
type importJob struct {
	con     *console.Console
	opts    rows.Options
	ttl     *cmdline.Lifetime
	writer  *store.WriterOptions
	wait    *store.LockWait
	skipBad bool

	name    string // of the file
	bar     *console.Progress
	notes   []string // held back while the bar is drawn
	reader  *rows.Reader
	row     rows.Row // the next to store, unless readErr is set
	readErr error    // io.EOF at the proper end

	stored, repeated, expired, skipped int64
	line                               int64 // where the last stored row ends
	hadKeys                            bool  // the store, at the start
}

func (j *importJob) run(ctx context.Context, dir string, in *files.Input) error {
	start := time.Now()
	opts, err := j.writer.Options(dir)
	if err != nil {
		return err
	}
	if in.Typed {
		j.con.Notef("Type the rows, and end them with Ctrl-D.")
	}
	j.name, j.bar = in.Name, j.con.StartProgressUnless(in.Typed, "Importing", in.Size, render.Bytes)
	j.opts.Note = func(format string, args ...any) {
		j.notes = append(j.notes, j.name+": "+fmt.Sprintf(format, args...))
	}
	if j.reader, j.readErr = rows.NewReader(io.TeeReader(in, j.bar), j.opts); j.readErr == nil {
		j.advance(ctx)
	}
	// The store is touched only for a file that has proved readable.
	if j.readErr == nil || errors.Is(j.readErr, io.EOF) && j.skipped == 0 {
		if err = j.load(ctx, dir, *opts); errors.Is(err, errNotNew) {
			err = j.merge(ctx, dir)
		}
	}
	j.bar.Stop()
	j.summarize()
	for _, note := range j.notes {
		j.con.Warnf("%s", note)
	}
	switch {
	case err != nil:
		return err
	case !errors.Is(j.readErr, io.EOF):
		return j.stopped(dir)
	case j.stored == 0 && j.skipped > 0:
		return fmt.Errorf("%s: every row is bad, so nothing was stored", j.name)
	}
	j.con.Notef("Stored %s in %s.%s", render.Counted(j.stored, "row"), render.Since(start), j.details())
	return nil
}

// summarize notes what may have gone wrong with the file as a whole.
func (j *importJob) summarize() {
	if j.reader == nil {
		return
	}
	j.reader.Summarize()
	switch {
	case j.skipped > 0 && j.skipped >= j.stored:
		j.opts.Note("half of the rows or more are left out, so the file may be misread as a whole. Check --format, and for a table --delimiter, --quotes, --comment, --pad and --columns")
	case errors.Is(j.readErr, io.EOF) && j.reader.Line() == 0 && len(j.notes) == 0:
		j.opts.Note("it is empty; did the program that wrote it fail?")
	}
}

// advance reads the next row to store.
func (j *importJob) advance(ctx context.Context) {
	for {
		j.row, j.readErr = j.reader.Next()
		// Ctrl-C also ends the program that feeds a pipe, perhaps in the middle of this row.
		if ctx.Err() != nil {
			j.readErr = context.Cause(ctx)
		}
		if j.readErr == nil || !j.skipBad || !rows.IsBadRow(j.readErr) {
			return
		}
		if j.skipped++; j.skipped <= badRowsShown {
			j.opts.Note("%v", j.readErr)
		}
	}
}

// putFunc takes one row, as the put of a Load does.
type putFunc = func(key, value []byte, opts ...tamis.WriteOption) error

// putRows puts rows until the file gives an error, which stays in readErr, or put does.
func (j *importJob) putRows(ctx context.Context, put putFunc) error {
	for usual := j.ttl.Options(); j.readErr == nil; j.advance(ctx) {
		opts := usual
		if expiry := j.row.Expiry; !expiry.IsZero() {
			if opts = []tamis.WriteOption{tamis.ExpiresAt(expiry)}; time.Until(expiry) <= 0 {
				j.expired++
			}
		}
		if err := put(j.row.Key, j.row.Value, opts...); err != nil {
			return err
		}
		j.stored, j.line = j.stored+1, j.reader.Line()
	}
	return nil
}

var errNotNew = errors.New("the directory is not empty")

// load makes a new store of the rows. It returns errNotNew, with no row taken, if dir holds anything or is locked.
func (j *importJob) load(ctx context.Context, dir string, opts tamis.Options) error {
	opts.MemoryBytes, opts.MemtableBytes = loadMemoryBytes, loadMemoryBytes/2
	began := false
	// Ctrl-C ends the reading, but the rows before it are still to be written.
	err := tamis.Load(context.WithoutCancel(ctx), dir, &opts, func(put putFunc) error {
		began = true
		err := j.putRows(ctx, put)
		j.bar.Stop()
		if ctx.Err() != nil {
			j.con.Notef("Storing the rows that were read. After a second Ctrl-C there is no store,\nonly files that the next import replaces.")
		}
		j.bar = j.con.StartProgress("Writing tables", 0, nil)
		return err
	})
	switch {
	case !began && (errors.Is(err, fs.ErrExist) || errors.Is(err, tamis.ErrLocked)):
		return errNotNew
	case err != nil:
		return withState(err, "Nothing was stored.")
	}
	return store.WithReader(j.con, dir, func(db *tamis.DB) error {
		j.repeated = j.stored
		for _, level := range db.Stats().Levels { // a load leaves one entry for each key
			j.repeated -= int64(level.Keys)
		}
		return nil
	})
}

// withState adds to an error what has become of the store.
func withState(err error, state string) error { return fmt.Errorf("%w\n%s", err, state) }

// details tells what became of the rows, in sentences that each start with a space.
func (j *importJob) details() string {
	text, before := " No key was repeated.", "an earlier row"
	if j.hadKeys {
		before = "the store or an earlier row"
	}
	if j.repeated > 0 {
		text = fmt.Sprintf(" %s repeated a key that %s had; the last value counts.", render.Counted(j.repeated, "row"), before)
	}
	if j.expired > 0 {
		text += fmt.Sprintf(" %s had already expired.", render.Counted(j.expired, "row"))
	}
	if j.skipped > 0 {
		text += fmt.Sprintf(" Left out %s.", render.Counted(j.skipped, "bad row"))
	}
	return text
}

// stopped is the error for a file that was not read to its end, with the state of the store.
func (j *importJob) stopped(dir string) error {
	err, advice := fmt.Errorf("%s: %w", j.name, j.readErr), ""
	switch {
	case errors.Is(err, interrupt.Err):
		err = interrupt.Err
	case rows.IsBadRow(err) && j.reader != nil:
		advice = " To leave bad rows out, give --skip-bad."
	}
	if j.stored == 0 {
		return fmt.Errorf("%w\nNothing was stored, and %s is as it was.%s", err, dir, advice)
	}
	return fmt.Errorf("%w\nStored %s, up to line %d, and nothing after that.%s\nImporting again is safe.%s", err, render.Counted(j.stored, "row"), j.line, j.details(), advice)
}
