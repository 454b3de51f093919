package archiver

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/tamisdb/tamis/internal/admin"
	"github.com/tamisdb/tamis/internal/engine"
	"github.com/tamisdb/tamis/internal/errs"
	"github.com/tamisdb/tamis/internal/feed"
)

// A new base is due when the changes since the last one outweigh it. So a restore reads at most about
// twice the base, and bases cost no more than the changes do. Small streams weigh a least size, since each takes a call.
const (
	leastChangesBytes = 4 << 10
	leastBaseBytes    = 256 << 10
)

var errOtherStore = fmt.Errorf("%w: the archive belongs to another store", errs.ErrInvalid)

// A saver adds one store's points to an archive.
type saver struct {
	objects
	engine *engine.Engine
	store  uint64

	last    stream       // of the last point; zero if there is none
	cursor  *feed.Cursor // at the last point; nil if the next must be a base
	hold    *feed.Hold   // on the changes since
	arrival *index       // the archive as it was found, while the store has no point in it

	baseBytes, changesBytes int64
}

// Save adds one point.
func Save(ctx context.Context, e *engine.Engine, to Storage) (Point, error) {
	s, err := newSaver(ctx, e, to)
	if err != nil {
		return Point{}, err
	}
	defer s.close()
	m, err := s.now()
	if err != nil {
		return Point{}, err
	}
	defer m.close()
	if s.baseDue() {
		s.forgetCursor()
	}
	saved, err := s.save(ctx, m)
	if err != nil {
		return Point{}, err
	}
	return saved.point(), nil
}

func newSaver(ctx context.Context, e *engine.Engine, to Storage) (*saver, error) {
	s := &saver{objects: objects{to}, engine: e, store: e.Header().StoreID}
	x, err := s.enter(ctx)
	if err != nil {
		return nil, err
	}
	latest := x.latest()
	if latest != nil {
		s.last = *latest
	}
	if latest == nil || latest.store != s.store {
		s.arrival = x
		return s, nil
	}
	err = s.resume(ctx, x)
	if err != nil && !errors.Is(err, errs.ErrCorrupt) && !errors.Is(err, errs.ErrKey) { // a new base gets past those
		return nil, err
	}
	return s, nil
}

// enter refuses an archive that is not the store's own, or its to take over.
func (s *saver) enter(ctx context.Context) (*index, error) {
	for {
		x, err := s.index(ctx)
		if err != nil {
			return nil, err
		}
		latest, heirOf := x.latest(), s.engine.Header().HeirOf
		switch {
		case x.names[endedName(s.store)]:
			return nil, s.replaced()
		case latest == nil || latest.store == s.store:
			return x, nil
		case latest.store != heirOf:
			return nil, fmt.Errorf("%w: its last point is %s; only that store, or one restored since it began there, can go on in it", errOtherStore, latest)
		case x.names[endedName(heirOf)]:
			return x, nil
		}
		// That store may still be running. It stops at this object, and the next listing has its last point.
		if err := s.put(ctx, endedName(heirOf), nil); err != nil {
			return nil, err
		}
		x, err = s.index(ctx)
		if err != nil || x.latest() == nil || x.latest().store == heirOf {
			return x, err
		}
	}
}

func (s *saver) replaced() error {
	return fmt.Errorf("%w: one that was restored from it has taken this store's place, as its object %s says. If that was a mistake, and it has saved no point, delete that object", errOtherStore, endedName(s.store))
}

// resume goes on from the latest point, unless that is under another key. So no restore needs more than one.
func (s *saver) resume(ctx context.Context, x *index) error {
	chain, err := x.chain(x.latest())
	if err != nil {
		return err
	}
	keys := s.engine.Config.Keys
	label, err := s.labelOf(ctx, x.latest(), keys)
	if err != nil || label.Key != keys.First() {
		return err
	}
	for _, stream := range chain {
		s.weigh(stream)
	}
	s.cursor, s.hold = feed.NewCursor(s.engine.Dir, label.To), s.holdAfter(label.To.Seq)
	return nil
}

// holdAfter lets the changes grow as large as the store. Beyond that, a base is less to save.
func (s *saver) holdAfter(seq uint64) *feed.Hold {
	return s.engine.HoldChanges(seq, s.engine.DataBytes())
}

func (s *saver) weigh(added *stream) {
	if added.kind == baseKind {
		s.baseBytes, s.changesBytes = added.bytes, 0
	} else {
		s.changesBytes += max(added.bytes, leastChangesBytes)
	}
}

func (s *saver) baseDue() bool { return s.changesBytes >= max(s.baseBytes, leastBaseBytes) }

func (s *saver) forgetCursor() {
	if s.cursor != nil {
		s.cursor.Close()
	}
	s.cursor = nil
}

func (s *saver) close() {
	s.forgetCursor()
	s.hold.Close()
}

// A moment is what a point is made of.
type moment struct {
	snapshot *engine.Snapshot // nil once someone has taken it over
	hold     *feed.Hold       // on the changes after it
}

func (s *saver) now() (*moment, error) {
	if err := s.engine.Refresh(); err != nil {
		return nil, err
	}
	hold := s.holdAfter(s.engine.Commits.Visible()) // first, so that no flush can come between
	return &moment{s.engine.Snapshot(), hold}, nil
}

func (m *moment) close() {
	if m.snapshot != nil {
		m.snapshot.Close()
	}
	m.hold.Close()
}

// save adds the changes up to a moment if it can, and else a base.
func (s *saver) save(ctx context.Context, m *moment) (*stream, error) {
	outline, err := m.snapshot.Outline(ctx)
	if err != nil {
		return nil, err
	}
	next := stream{id: newPointID(max(m.snapshot.Now(), s.last.id.time+1)), store: s.store, previous: s.last.id}
	saved, err := s.saveChanges(ctx, next, outline)
	if errors.Is(err, errs.ErrTooOld) {
		s.forgetCursor()
		saved, err = s.saveBase(ctx, next, m.snapshot)
	}
	if err == nil && s.arrival != nil {
		err = s.confirmArrival(ctx, saved)
	}
	if err != nil {
		return nil, s.engine.UnlessClosed(err)
	}
	if s.cursor == nil {
		s.cursor = feed.NewCursor(s.engine.Dir, m.snapshot.Position())
	}
	s.last = *saved
	s.weigh(saved)
	s.hold, m.hold = m.hold, s.hold
	return saved, nil
}

func (s *saver) saveChanges(ctx context.Context, next stream, outline *feed.Outline) (*stream, error) {
	if s.cursor == nil || s.cursor.Position().Seq > outline.Last {
		return nil, errs.ErrTooOld
	}
	if outline.BytesAfter(s.cursor.Position().Seq) > 2*max(s.engine.DataBytes(), leastBaseBytes) { // a base is less to save
		return nil, errs.ErrTooOld
	}
	start := s.cursor.Position()
	next.kind = changesKind
	saved, err := s.publish(ctx, next, func(w io.Writer) error {
		return admin.WriteChanges(ctx, s.engine.Config.Keys, s.cursor, outline, next.id.time, w)
	})
	if err != nil {
		s.cursor.Close()
		s.cursor = feed.NewCursor(s.engine.Dir, start)
	}
	return saved, err
}

// saveBase changes nothing of the saver, so it may run beside it.
func (s *saver) saveBase(ctx context.Context, next stream, at *engine.Snapshot) (*stream, error) {
	next.kind, next.parts, next.bytes = baseKind, 0, 0
	return s.publish(ctx, next, func(w io.Writer) error { return admin.WriteBase(ctx, s.engine, at, next.id.time, w) })
}

// confirmArrival takes a store's first point back if another store has come meanwhile.
func (s *saver) confirmArrival(ctx context.Context, first *stream) error {
	x, err := s.index(ctx)
	if err != nil {
		return err
	}
	for id, p := range x.byID {
		other := p.stream()
		if s.arrival.byID[id] == nil && other.store != s.store && other.store != s.engine.Header().HeirOf {
			refusal := fmt.Errorf("%w: that has just saved %s", errOtherStore, other)
			return errors.Join(refusal, s.delete(ctx, first.String()))
		}
	}
	s.arrival = nil
	return nil
}
