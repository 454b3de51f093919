package feed

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/tamisdb/tamis/internal/batch"
	"github.com/tamisdb/tamis/internal/commit"
	"github.com/tamisdb/tamis/internal/errs"
	"github.com/tamisdb/tamis/internal/manifest"
	"github.com/tamisdb/tamis/internal/storedir"
)

// A scout looks again after a time that doubles while nothing happens, between these.
const minPollTime, maxPollTime = 2 * time.Millisecond, 50 * time.Millisecond

// A Scout is the Source of a store whose writer is in another process. It reads ahead in the live
// logs, for the records that say how far those were synced. It holds no file.
type Scout struct {
	ctx      context.Context
	dir      storedir.Dir
	header   *manifest.Manifest // the last that was seen
	tail     *storedir.Tail
	outline  *Outline // nil once it is used up
	reached  func() uint64
	pollTime time.Duration

	live     []manifest.KeptLog
	place    storedir.Place
	seq      uint64 // of the last write before place
	unsynced []mark // the records of place's log that none has vouched for
	synced   uint64
}

// A mark is the end of a record.
type mark struct {
	offset int64
	seq    uint64
}

// NewScout returns one that looks again only once the cursor has read all that it has found.
func NewScout(ctx context.Context, header *manifest.Manifest, cursor *Cursor) *Scout {
	return &Scout{ctx: ctx, dir: cursor.dir, header: header, tail: cursor.dir.Tail(), reached: func() uint64 { return cursor.at.Seq }}
}

// Outline implements Source.
func (s *Scout) Outline() (*Outline, error) {
	if s.outline != nil && s.reached() < s.outline.Last {
		s.pollTime = 0
		return s.outline, nil
	}
	err := storedir.Reread(s.look)
	return s.outline, err
}

// Wait implements Source.
func (s *Scout) Wait(ctx context.Context, _ uint64) {
	s.pollTime = min(max(s.pollTime+s.pollTime/4, minPollTime), maxPollTime)
	select {
	case <-time.After(s.pollTime):
	case <-ctx.Done():
	}
}

func (s *Scout) look() error {
	s.outline = nil
	m, names, err := s.tail.Read()
	if err == nil {
		err = s.dir.RequireStillSealed(m, s.header)
	}
	switch {
	case err != nil:
		return err
	case m.StoreID != s.header.StoreID:
		return fmt.Errorf("%w: %s now holds another store", errs.ErrTooOld, s.dir.Path)
	case m.Log != 0 && (m.Options == nil || m.Options.KeepChangesBytes == 0):
		return fmt.Errorf("%w: the writer of %s keeps no history, so other processes cannot follow it: it must set KeepChangesBytes", errs.ErrTooOld, s.dir.Path)
	}
	s.header = m
	s.forgetFlushed(m)
	if err := s.dir.FollowLogsFrom(s.place, m, names, s.readLog); err != nil {
		s.live = nil
		return err
	}
	history := manifest.History{Epochs: m.History.Epochs, Logs: m.History.Logs}
	if len(s.live) > 0 {
		history.Logs = slices.Concat(history.Logs, s.live)
	}
	s.outline = &Outline{History: history, Mark: m.MarkOf, Last: max(durableIn(m), s.synced)}
	if s.reached() < s.outline.Last {
		s.pollTime = 0
	}
	return nil
}

func (s *Scout) forgetFlushed(m *manifest.Manifest) {
	first := slices.IndexFunc(s.live, func(l manifest.KeptLog) bool { return l.ID == m.Log })
	if first >= 0 {
		s.live = s.live[first:]
		return
	}
	s.live, s.place, s.seq, s.unsynced, s.synced = nil, storedir.Place{}, m.Seq, nil, 0
}

func (s *Scout) readLog(log storedir.Log) error {
	if log.ID != s.place.Log {
		s.live, s.unsynced = append(s.live, manifest.KeptLog{ID: log.ID, First: s.seq + 1}), nil
	}
	err := log.Replay(s.ctx, func(record []byte) bool {
		first, _, _ := commit.RecordSeq(record)
		ok := first == s.seq+1 && commit.EachOp(record, func(seq uint64, _ batch.Op) { s.seq = seq })
		s.unsynced = append(s.unsynced, mark{log.Offset(), s.seq})
		s.noteSynced(log.Synced())
		return ok
	})
	s.noteSynced(log.Synced())
	s.place = storedir.Place{Log: log.ID, Offset: log.Offset()}
	return err
}

// noteSynced is for the last live log. Any sync of that covers all before it.
func (s *Scout) noteSynced(offset int64) {
	if offset > 0 {
		s.synced = max(s.synced, s.live[len(s.live)-1].First-1)
	}
	for len(s.unsynced) > 0 && s.unsynced[0].offset <= offset {
		s.synced, s.unsynced = s.unsynced[0].seq, s.unsynced[1:]
	}
}

// durableIn returns the last write that a manifest shows to be durable, although it may not be durable itself.
// So the writes of a failed log count only once a later manifest has begun another epoch.
func durableIn(m *manifest.Manifest) uint64 {
	last, epochs := m.Seq, m.History.Epochs
	for _, l := range slices.Backward(m.History.Logs) {
		if len(epochs) == 0 || l.First < epochs[len(epochs)-1].First {
			break
		}
		if !l.Sound {
			last = l.First - 1
		}
	}
	return last
}
