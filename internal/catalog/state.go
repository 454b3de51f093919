package catalog

import (
	"sync/atomic"

	"github.com/tamisdb/tamis/internal/monitor"
	"github.com/tamisdb/tamis/internal/version"
)

// State is a version, and the first log that holds later writes, or 0.
type State struct {
	*version.Version
	Log   uint64
	lease *lease
}

// A lease counts those who hold the files of one version.
type lease struct {
	number     uint64 // rises with each edit
	holders    atomic.Int64
	superseded atomic.Bool
	ended      monitor.Bell
	kept       []file // obsolete ones that wait for it; under garbage.mu
}

// TryHold keeps the state's tables from being deleted until Release. It takes no
// lock. It reports false if a newer state has been published, which is then the one to hold.
func (s *State) TryHold() bool {
	s.lease.holders.Add(1)
	if s.lease.superseded.Load() {
		s.Release()
		return false
	}
	return true
}

// Release ends a hold.
func (s *State) Release() {
	if s.lease.holders.Add(-1) == 0 && s.lease.superseded.Load() {
		s.lease.ended.Ring()
	}
}
