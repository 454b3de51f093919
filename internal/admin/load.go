package admin

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/tamisdb/tamis/internal/batch"
	"github.com/tamisdb/tamis/internal/engine"
	"github.com/tamisdb/tamis/internal/errs"
	"github.com/tamisdb/tamis/internal/keys"
	"github.com/tamisdb/tamis/internal/manifest"
	"github.com/tamisdb/tamis/internal/tombstone"
)

// A load is an external sort. The caller fills one chunk while up to maxSpills
// others are sorted and written out as runs. Each chunk may take a quarter of
// the memory, and so may the frames that a merge of runs reads.
const (
	maxSpills     = 2
	maxChunkBytes = 256 << 20
	// writerBytes is what writing a table takes beside its keys' hashes.
	writerBytes = 512 << 10
	// checkPuts is how many puts pass between looks at the context.
	checkPuts = 256
)

// Loader takes the entries of a new store.
type Loader struct {
	*target
	ctx context.Context
	err error

	chunk   *chunk
	deletes tombstone.Set // numbered as the chunks' puts are
	spills  []*spill      // oldest first
	// A run of tiers[i+1] is a merge of runs of tiers[i], and older than all that are there now.
	tiers [][]*run
}

// A spill is a chunk that is being written out in the background.
type spill struct {
	chunk *chunk
	done  sync.WaitGroup
	run   *run
	err   error
}

// Load makes a store of the entries that fill puts.
func Load(ctx context.Context, c *engine.Config, fill func(*Loader) error) error {
	return load(ctx, c, func(l *Loader) (*manifest.Manifest, error) {
		if err := fill(l); err != nil {
			return nil, err
		}
		if l.err != nil {
			return nil, l.err
		}
		return l.finish(nil)
	})
}

func load(ctx context.Context, c *engine.Config, use func(*Loader) (*manifest.Manifest, error)) error {
	return create(ctx, c, nil, func(t *target) (*manifest.Manifest, error) {
		ctx, cancel := context.WithCancel(ctx)
		l := &Loader{target: t, ctx: ctx, chunk: newChunk(min(c.MemoryBytes/4, maxChunkBytes))}
		defer func() {
			cancel()
			for _, s := range l.spills {
				s.done.Wait()
			}
			l.err, l.chunk, l.spills = errs.ErrClosed, nil, nil
		}()
		return use(l)
	})
}

// deletedAt is the expiry that stands for a delete. Only the last merge takes it to have passed.
const deletedAt = 1

// apply is Put for an operation of any kind.
func (l *Loader) apply(op *batch.Op) error {
	switch {
	case op.Kind == batch.Put:
		return l.Put(op)
	case op.Kind == batch.Delete:
		return l.Put(&batch.Op{Key: op.Key, Expiry: deletedAt})
	case !keys.Empty(op.Range()):
		l.deletes = l.deletes.With(tombstone.Fragment{Range: keys.Clone(op.Range()), Seq: l.chunk.endSeq()})
	}
	return nil
}

// Put adds a copy of an entry. An entry past a limit is refused; any other error is final.
func (l *Loader) Put(op *batch.Op) error {
	if l.err != nil {
		return l.err
	}
	if err := op.Check(); err != nil {
		return err
	}
	if op.Expiry < 0 {
		op.Expiry = op.Expiry.Resolve(time.Now().UnixNano())
	}
	if l.chunk.count%checkPuts == 0 {
		l.err = context.Cause(l.ctx)
	}
	if l.err == nil && !l.chunk.hasRoom(op) {
		l.err = l.startSpill()
	}
	if l.err == nil {
		l.chunk.add(op)
	}
	return l.err
}

func (l *Loader) startSpill() (err error) {
	s, deletes, end := &spill{chunk: l.chunk}, l.deletes, l.chunk.endSeq()
	s.done.Go(func() {
		s.chunk.sort()
		s.run, s.err = l.writeRun(l.ctx, s.chunk.stream(nil, deletes), end)
	})
	l.spills = append(l.spills, s)
	if len(l.spills) <= maxSpills {
		l.chunk = s.chunk.sibling()
	} else {
		l.chunk, err = l.awaitSpill()
	}
	if err == nil {
		l.chunk.firstSeq = end + 1
	}
	return err
}

// awaitSpill files the oldest spill's run, and returns its chunk, emptied.
func (l *Loader) awaitSpill() (*chunk, error) {
	s := l.spills[0]
	s.done.Wait()
	l.spills = slices.Delete(l.spills, 0, 1)
	if s.err != nil {
		return nil, s.err
	}
	s.chunk.reset()
	return s.chunk, l.addRun(0, s.run)
}
