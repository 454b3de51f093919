package bloom

import (
	"sync"
	"sync/atomic"
)

// maxParts bounds the stages of a Growing and the generations of a Rotating.
const maxParts = 64

// A stack is several filters that answer as one, the newest first. Its list is
// replaced and never changed, so readers take no lock. That of a zero filter is nil.
type stack struct {
	mu   sync.Mutex // held to replace the list
	list atomic.Pointer[[]*Filter]
}

func (s *stack) parts() []*Filter {
	if s == nil {
		return nil
	}
	if list := s.list.Load(); list != nil {
		return *list
	}
	return nil
}

// push puts newest on top of the older parts.
func (s *stack) push(newest *Filter, older []*Filter) {
	list := append([]*Filter{newest}, older...)
	s.list.Store(&list)
}

func (s *stack) mayContain(hash uint64) bool {
	parts := s.parts()
	for _, part := range parts {
		if part.MayContainHash(hash) {
			return true
		}
	}
	return parts == nil
}

func (s *stack) describe(kind string) Info {
	parts := s.parts()
	if parts == nil {
		return Info{ExpectedRate: 1}
	}
	all := Info{Kind: kind}
	for _, part := range parts {
		info := part.Info()
		all.Bytes += info.Bytes
		all.Probes += info.Probes
		all.Capacity += info.Capacity
		all.Keys += info.Keys
		all.FillRatio += info.FillRatio * float64(info.Bytes)
		all.ExpectedRate += (1 - all.ExpectedRate) * info.ExpectedRate
		all.Overfilled = all.Overfilled || info.Overfilled
	}
	all.FillRatio /= float64(all.Bytes)
	return all
}

func (s *stack) encode(e *encoder) {
	parts := s.parts()
	if parts == nil {
		e.err = errZeroValue
	}
	e.numbers(uint64(len(parts)))
	for _, part := range parts {
		part.encode(e)
	}
}

func (s *stack) decode(d *decoder) {
	parts := make([]*Filter, d.within("the number of parts", 1, maxParts))
	for i := range parts {
		parts[i] = new(Filter)
		parts[i].decode(d)
	}
	s.list.Store(&parts)
}
