package feed

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"sort"

	"github.com/tamisdb/tamis/internal/batch"
	"github.com/tamisdb/tamis/internal/commit"
	"github.com/tamisdb/tamis/internal/errs"
	"github.com/tamisdb/tamis/internal/manifest"
	"github.com/tamisdb/tamis/internal/storedir"
	"github.com/tamisdb/tamis/vfs"
)

// stretchBytes is after how much a Read stops at the next record.
const stretchBytes = 256 << 10

// An Outline says where a store's writes can be read. Its Logs include the live ones.
type Outline struct {
	manifest.History
	Mark func(log uint64) manifest.LogMark
	// Last is the last write that may be read. It ends a commit, and no crash can take it back.
	Last uint64
}

// find returns the log with a write, and how far that may be read.
func (o *Outline) find(seq uint64) (log, last uint64, found bool) {
	next := sort.Search(len(o.Logs), func(i int) bool { return o.Logs[i].First > seq })
	if next == 0 {
		return 0, 0, false
	}
	last = o.Last
	if next < len(o.Logs) {
		last = min(last, o.Logs[next].First-1)
	}
	return o.Logs[next-1].ID, last, true
}

// BytesAfter returns the size of the flushed logs that have only writes after seq.
func (o *Outline) BytesAfter(seq uint64) (total int64) {
	for _, l := range slices.Backward(o.Logs) {
		if l.First <= seq {
			break
		}
		total += l.Bytes
	}
	return total
}

// A Cursor reads on from a position. It keeps one file open until Close.
type Cursor struct {
	dir storedir.Dir
	at  Position

	log     uint64 // that is open, or 0
	file    vfs.File
	reader  storedir.Log
	rest    []byte // of the last record's operations
	restSeq uint64 // of the first of those
}

// NewCursor opens nothing yet.
func NewCursor(dir storedir.Dir, after Position) *Cursor { return &Cursor{dir: dir, at: after} }

// Position returns the end of what has been read.
func (c *Cursor) Position() Position { return c.at }

// Close may be followed by another Read.
func (c *Cursor) Close() {
	if c.file != nil {
		_ = c.file.Close() // it was only read
	}
	*c = Cursor{dir: c.dir, at: c.at}
}

// Read visits the operations of some whole commits of one log: at least one, unless it is at o.Last or past it.
// They are valid only during the visit. After an error the position is as before, whatever was visited.
func (c *Cursor) Read(o *Outline, visit func(*batch.Op)) error {
	if c.at.Epoch == manifest.NoEpoch || o.Epochs.Of(c.at.Seq) != c.at.Epoch {
		return fmt.Errorf("%w: %s is from another store, from writes that a crash took back, or from too long ago", errs.ErrTooOld, c.at)
	}
	if c.at.Seq >= o.Last {
		return nil
	}
	log, last, found := o.find(c.at.Seq + 1)
	if !found {
		return fmt.Errorf("%w: the changes after %s are no longer kept", errs.ErrTooOld, c.at)
	}
	seq, err := c.readLog(log, o.Mark(log), last, visit)
	if err == nil {
		c.at = PositionOf(o.Epochs, seq)
		return nil
	}
	c.Close()
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, errs.ErrCorrupt) || errors.Is(err, errs.ErrKey) {
		return fmt.Errorf("%w: the changes after %s cannot be read: %w", errs.ErrTooOld, c.at, err)
	}
	return err
}

func (c *Cursor) readLog(log uint64, mark manifest.LogMark, last uint64, visit func(*batch.Op)) (seq uint64, err error) {
	if log != c.log {
		if err := c.open(log, mark); err != nil {
			return 0, err
		}
	}
	var op batch.Op
	seq = c.at.Seq
	for size := 0; seq < last && (size < stretchBytes || len(c.rest) > 0); {
		if len(c.rest) == 0 {
			if err := c.nextRecord(seq + 1); err != nil {
				return 0, err
			}
			continue
		}
		var ok bool
		op, c.rest, ok = commit.NextOp(c.rest)
		if !ok {
			return 0, c.damage(storedir.BadRecord)
		}
		if c.restSeq > seq {
			visit(&op)
			seq, size = c.restSeq, size+op.Size()
		}
		c.restSeq++
	}
	return seq, nil
}

func (c *Cursor) open(log uint64, mark manifest.LogMark) error {
	c.Close()
	name := storedir.FileName(log, storedir.LogSuffix)
	file, err := c.dir.FS.Open(c.dir.Join(name))
	if err != nil {
		return err
	}
	c.log, c.file = log, file
	size, err := file.Size()
	if err != nil {
		return err
	}
	c.reader, err = c.dir.OpenLog(file, name, size, mark)
	if err == nil {
		c.reader.Follow(0, size)
	}
	return err
}

// nextRecord reads one that must be there, and must not start past the wanted write.
func (c *Cursor) nextRecord(wanted uint64) error {
	record, err := c.reader.Next()
	if errors.Is(err, io.EOF) { // it was written since the reader last looked
		var size int64
		size, err = c.file.Size()
		if err != nil {
			return err
		}
		c.reader.Follow(0, size)
		record, err = c.reader.Next()
	}
	switch {
	case errors.Is(err, io.EOF):
		return fmt.Errorf("%w: %s lacks the changes after %s: a write to it failed, or it was cut short", errs.ErrTooOld, c.dir.LogPath(c.log), c.at)
	case err != nil:
		return err
	}
	first, ops, ok := commit.RecordSeq(record)
	if !ok || first > wanted || c.restSeq != 0 && first != c.restSeq {
		return c.damage(storedir.BadRecord)
	}
	c.rest, c.restSeq = ops, first
	return nil
}

func (c *Cursor) damage(cause string) error {
	return errs.Corrupt(c.dir.LogPath(c.log), c.reader.Offset(), cause)
}
