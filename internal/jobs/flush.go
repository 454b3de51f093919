package jobs

import (
	"fmt"
	"time"

	"github.com/tamisdb/tamis/entry"
	"github.com/tamisdb/tamis/internal/build"
	"github.com/tamisdb/tamis/internal/catalog"
	"github.com/tamisdb/tamis/internal/manifest"
	"github.com/tamisdb/tamis/internal/pick"
	"github.com/tamisdb/tamis/internal/tombstone"
	"github.com/tamisdb/tamis/internal/version"
)

// Memtable is the oldest writes that are not in tables yet.
type Memtable struct {
	Entries entry.Stream
	Span    version.Span
	Keys    int // with 0, it has no Entries or Span
	Bytes   int64
	Deletes tombstone.Set
	Seq     uint64 // of the last write
	Log     manifest.KeptLog
	// NextLog is the first log that is still needed after the flush, or 0.
	NextLog uint64
}

// Frozen says that a memtable of that size has to be flushed. Until it is, there is no room for another.
func (s *Scheduler) Frozen(bytes int64) {
	s.mu.Update(func() {
		s.throttle.frozen++
		s.throttle.frozenBytes, s.throttle.frozenAt = bytes, time.Now()
		if bytes > s.config.Policy.TableBytes {
			s.load.Quiet = false
		}
	})
}

// Flush writes a memtable that was Frozen to a table, on the caller's goroutine. One flush runs at a time.
func (s *Scheduler) Flush(m *Memtable) error {
	start := time.Now()
	s.mu.Lock()
	picker, vintage := s.picker(), s.vintage
	s.mu.Unlock()

	edit := catalog.Edit{Edit: version.Edit{Flushed: m.Seq, Deletes: m.Deletes}, SetsLog: true, Log: m.NextLog, FlushedLog: m.Log}
	var output Output
	place := &pick.Claim{Span: m.Span}
	if m.Keys > 0 {
		plan := picker.PlaceFlush(m.Span, m.Bytes, uint64(m.Keys))
		v := s.config.Catalog.Published().Version
		horizon := s.config.Horizon()
		var err error
		s.config.Ledger.SetFlushBytes(int64(m.Keys)*build.KeyBytes(plan.Ribbon) + build.CodecBytes(s.config.Values.Codec))
		output, err = s.config.Writer.Flush(plan, m, v, &horizon)
		s.config.Ledger.SetFlushBytes(0)
		if err != nil {
			return fmt.Errorf("flush: %w", err)
		}
		if plan.Target > 0 && s.claimThrough(place) {
			defer s.mu.Update(func() { s.endClaim(place) })
		}
	}
	for _, t := range output.Tables {
		t.Vintage = vintage
	}
	edit.Added[place.Target], edit.Blobs = output.Tables, output.Blobs
	if err := s.config.Catalog.Install(&edit); err != nil {
		return err
	}
	s.mu.Update(func() {
		landed := assessment{deletes: []tombstone.Set{m.Deletes}}
		if m.Keys > 0 {
			s.counters.Flushes.add(output.bytes(), time.Since(start))
			s.counters.BlobBytes += output.blobBytes()
			landed.claims = []pick.Claim{{Span: m.Span, Top: place.Target, Target: place.Target}}
		}
		s.throttle.flushed(m.Bytes, &output)
		s.assessor.ask(&landed)
		s.poke()
	})
	return nil
}

// claimThrough claims the way from level 0 to the last, unless some job writes there.
// No table lay in the span when the flush began, so only a job's can have come since.
func (s *Scheduler) claimThrough(place *pick.Claim) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	place.Top, place.Target = 1, version.LastLevel
	if s.config.Catalog.Current().SizeBeneath(-1, place.Span).Tables == 0 && s.tryClaim(place) {
		return true
	}
	place.Top, place.Target = 0, 0
	return false
}
