package rigs

import (
	"context"
	"errors"
	"fmt"
	"maps"

	"github.com/tamisdb/tamis"
)

// allHistory is more than any life writes.
const allHistory = 1 << 30

// A replica is what a listener has made of the changes up to a position.
type replica struct {
	position tamis.Position
	lanes    [lanes]contents
}

func (r replica) after(change tamis.Change) replica {
	r.position = change.Position
	for o := range change.Batch.All() {
		applied := op{key: string(o.Key)}
		switch o.Kind {
		case tamis.OpPut:
			applied.put = new(itemOf(o.Value, o.Expiry))
			if o.Expiry.Equal(longAgo) {
				applied.put = nil
			}
		case tamis.OpDeleteRange:
			applied = op{key: string(o.Range.Start), end: string(o.Range.End)}
		}
		lane := applied.key[0] - 'a'
		r.lanes[lane] = step{ops: []op{applied}}.applyTo(r.lanes[lane])
	}
	return r
}

// hear records that a listener has got that far. From then on, no crash may take it back.
func (h *history) hear(r replica) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	for lane, versions := range h.versions {
		for !maps.Equal(versions[h.heard[lane]].contents, r.lanes[lane]) {
			h.heard[lane]++
			if h.heard[lane] == len(versions) {
				h.heard[lane] = 0
				return fmt.Errorf("a listener has made of lane %d what no commit gives; against the last: %s", lane, difference(versions[len(versions)-1].contents, r.lanes[lane]))
			}
		}
	}
	h.replica = &r
	return nil
}

func positionOf(db *tamis.DB) tamis.Position {
	s := db.Snapshot()
	defer s.Close()
	return s.Position()
}

// keepsHistory reports whether a listener has been promised that it can resume in a later life.
func (l *life) keepsHistory() bool { return l.opts.KeepChangesBytes == allHistory && l.fault == nil }

// verifyReplica resumes the listener of an earlier life. It must arrive at what the store has recovered.
func (l *life) verifyReplica(db *tamis.DB, found [lanes]contents) error {
	if l.from.replica == nil || l.fault != nil {
		return nil
	}
	r, end := *l.from.replica, positionOf(db)
	if r.position != end {
		for change, err := range db.Changes(context.Background(), tamis.Range{}, r.position) {
			if errors.Is(err, tamis.ErrTooOld) && !errors.Is(err, tamis.ErrCorrupt) && (!l.from.resumable || !l.keepsHistory()) {
				return nil
			}
			if err != nil {
				return fmt.Errorf("a listener cannot resume: %w", err)
			}
			r = r.after(change)
			if r.position == end {
				break
			}
		}
	}
	for lane := range found {
		if !maps.Equal(found[lane], r.lanes[lane]) {
			return fmt.Errorf("a listener that resumes gets lane %d wrong:%s", lane, difference(found[lane], r.lanes[lane]))
		}
	}
	totals.resumptions.Add(1)
	return nil
}

// startListener follows the store in some lives: in its process, or as another one would. Call stop after Close.
func (l *life) startListener(db *tamis.DB, found [lanes]contents) (stop func() error) {
	if l.steps == 0 || l.seed/8%3 == 0 {
		return func() error { return nil }
	}
	ctx, cancel := context.WithCancel(context.Background())
	start := replica{positionOf(db), found}
	result := make(chan error, 1)
	go func() { result <- l.listen(ctx, db, start) }()
	return func() error {
		cancel()
		err := <-result
		lostItsPlace := errors.Is(err, tamis.ErrTooOld) && !errors.Is(err, tamis.ErrCorrupt) && (l.fault.struck() || !l.keepsHistory())
		if errors.Is(err, context.Canceled) || errors.Is(err, tamis.ErrClosed) || l.fault.explains(err) || lostItsPlace {
			return nil
		}
		return fmt.Errorf("a listener: %w", err)
	}
}

func (l *life) listen(ctx context.Context, db *tamis.DB, r replica) (err error) {
	if l.opts.KeepChangesBytes > 0 && l.seed/8%3 == 1 {
		db, err = tamis.Open(storeDir, keyed(tamis.Options{FS: l.files, ReadOnly: true, MemoryBytes: l.opts.MemoryBytes, Keyring: l.opts.Keyring}))
		if err != nil {
			return err
		}
		defer db.Close()
	}
	for change, err := range db.Changes(ctx, tamis.Range{}, r.position) {
		if err != nil {
			return err
		}
		r = r.after(change)
		if err := errors.Join(l.history.hear(r), db.Refresh()); err != nil {
			return err
		}
		totals.changes.Add(1)
	}
	return errors.New("the changes ended without an error")
}
