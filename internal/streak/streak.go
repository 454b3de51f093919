// Package streak keeps the disk ahead of a long scan, and costs a short one nothing.
package streak

import "github.com/tamisdb/tamis/internal/hidden"

// Reads in a row have the disk fetch as much again as they have read so far, between these.
const (
	minFetchBytes = 32 << 10
	maxFetchBytes = 2 << 20
)

// A Streak is reads in a row, in one file. The zero value has seen none.
type Streak struct {
	start              int64
	lastStart, lastEnd int64 // of the latest read
	fetchedEnd         int64
}

// FetchAhead comes before a read from start up to end, in a file of that size, which may be nil.
// The read may pass over gapBytes, and still be in a row with the last.
func (s *Streak) FetchAhead(file hidden.Fetcher, size, start, end, gapBytes int64) {
	if start < s.lastStart || start > max(s.lastEnd+gapBytes, s.fetchedEnd) {
		*s = Streak{start: start}
	}
	s.lastStart, s.lastEnd = start, end
	lead := min(start-s.start, maxFetchBytes)
	if file == nil || lead < minFetchBytes || s.fetchedEnd >= min(end+lead/2, size) {
		return
	}
	from := max(s.fetchedEnd, start)
	s.fetchedEnd = min(end+lead, size)
	file.Fetch(from, s.fetchedEnd-from)
}
