package catalog

import (
	"io"
	"sync/atomic"

	"github.com/tamisdb/tamis/internal/cpu"
	"github.com/tamisdb/tamis/internal/manifest"
	"github.com/tamisdb/tamis/internal/monitor"
	"github.com/tamisdb/tamis/internal/version"
)

// State is a version, and the rest of what its manifest says.
type State struct {
	*version.Version
	Log     uint64 // the first that holds later writes, or 0
	History manifest.History
	// Header has only what every snapshot repeats: StoreID, HeirOf, SealedFrom, Options and Unknown. A follower's has Source too.
	Header *manifest.Manifest
	lease  *lease
}

func headerOf(m *manifest.Manifest) *manifest.Manifest {
	return &manifest.Manifest{StoreID: m.StoreID, HeirOf: m.HeirOf, SealedFrom: m.SealedFrom, Options: m.Options, Unknown: m.Unknown, Source: m.Source}
}

// CopyManifest lists the state's files for another store, with the recorded options, and no log.
func (s *State) CopyManifest() *manifest.Manifest {
	m := s.Manifest()
	m.Options, m.Unknown = s.Header.Options, s.Header.Unknown
	return m
}

// A lease counts those who hold the files of one version.
type lease struct {
	number uint64    // of the version
	lock   io.Closer // in a ReadOnly store, what keeps the writer from deleting them
	// No hold succeeds once it is superseded, so from then on the sum of holders is never too low.
	holders    cpu.Counter
	superseded atomic.Bool
	ended      monitor.Bell
	kept       []file // obsolete ones that wait for it; under garbage.mu
}

// TryHold keeps the state's tables and blob files from being deleted until Release. It takes no
// lock. It reports false if a newer state has been published, which is then the one to hold.
func (s *State) TryHold() bool {
	part := s.lease.holders.Part()
	part.Add(1)
	if s.lease.superseded.Load() {
		s.lease.release(part) // the same part, or a sum might see only this
		return false
	}
	return true
}

// Release ends a hold.
func (s *State) Release() { s.lease.release(s.lease.holders.Part()) }

func (l *lease) release(part *atomic.Int64) {
	part.Add(-1)
	if l.superseded.Load() && l.holders.Sum() == 0 {
		l.ended.Ring()
	}
}
