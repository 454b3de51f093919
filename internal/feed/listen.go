package feed

import (
	"context"
	"time"

	"github.com/tamisdb/tamis/entry"
	"github.com/tamisdb/tamis/internal/batch"
	"github.com/tamisdb/tamis/internal/keys"
)

// quietTime is how long a listener may be left at an old position while only other keys are written.
const quietTime = time.Second

// A Source is a store as a listener sees it.
type Source interface {
	// Outline returns the present one.
	Outline() (*Outline, error)
	// Wait returns once the writes up to seq may have become readable, or ctx has ended.
	Wait(ctx context.Context, seq uint64)
}

// A Listener gives a range's changes as they come.
type Listener struct {
	source Source
	cursor *Cursor
	keys   entry.Range

	ops     batch.Batch
	given   Position // the last that Next returned
	givenAt time.Time
	log     uint64 // in which that lies, if it has been read
}

// NewListener takes over the cursor.
func NewListener(source Source, cursor *Cursor, r entry.Range) *Listener {
	return &Listener{source: source, cursor: cursor, keys: r, given: cursor.at, givenAt: time.Now()}
}

// Close closes the cursor.
func (l *Listener) Close() { l.cursor.Close() }

// Next waits for some whole commits, and returns their end and their operations in the range.
// It returns no operations only to keep the position fresh: in each new log, and after quietTime.
func (l *Listener) Next(ctx context.Context) (Position, batch.Batch, error) {
	for ctx.Err() == nil {
		outline, err := l.source.Outline()
		if err != nil {
			return Position{}, batch.Batch{}, err
		}
		before := l.cursor.at
		l.ops.Reset()
		if err := l.cursor.Read(outline, l.add); err != nil {
			return Position{}, batch.Batch{}, err
		}
		at := l.cursor.at
		stale := at != l.given && (l.cursor.log != l.log || time.Since(l.givenAt) >= quietTime)
		switch {
		case l.ops.Len() > 0 || stale:
			l.given, l.givenAt, l.log = at, time.Now(), l.cursor.log
			return at, l.takeOps(), nil
		case at == before:
			l.wait(ctx)
		}
	}
	return Position{}, batch.Batch{}, context.Cause(ctx)
}

func (l *Listener) wait(ctx context.Context) {
	if l.cursor.at != l.given {
		var cancel context.CancelFunc
		ctx, cancel = context.WithDeadline(ctx, l.givenAt.Add(quietTime))
		defer cancel()
	}
	l.source.Wait(ctx, l.cursor.at.Seq+1)
}

// add cuts an operation to the range.
func (l *Listener) add(op *batch.Op) {
	if op.Kind != batch.DeleteRange {
		if l.keys.Contains(op.Key) {
			l.ops.AddUnchecked(op)
		}
		return
	}
	if r := keys.Intersect(op.Range(), l.keys); !keys.Empty(r) {
		l.ops.AddUnchecked(&batch.Op{Kind: batch.DeleteRange, Key: r.Start, Value: r.End})
	}
}

// takeOps keeps the memory for the next ones, unless it is that of a huge commit.
func (l *Listener) takeOps() (ops batch.Batch) {
	if l.ops.Size() <= 4*stretchBytes {
		return l.ops.Clone()
	}
	ops, l.ops = l.ops, ops
	return ops
}
