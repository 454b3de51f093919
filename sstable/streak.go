package sstable

// Reads in a row have the disk fetch as much again as they have read so far, between these.
const (
	minFetchBytes = 32 << 10
	maxFetchBytes = 2 << 20
)

// A streak is reads in a row. It keeps the disk ahead of a long scan, and costs a short one nothing.
type streak struct {
	start      int64
	last       extent // the latest read
	fetchedEnd int64
}

// fetchAhead comes before a read.
func (s *streak) fetchAhead(r *Reader, next extent) {
	if next.offset < s.last.offset || next.offset > max(s.last.end(), s.fetchedEnd) {
		*s = streak{start: next.offset}
	}
	s.last = next
	lead := min(next.offset-s.start, maxFetchBytes)
	if r.fetcher == nil || lead < minFetchBytes || s.fetchedEnd >= min(next.end()+lead/2, r.size) {
		return
	}
	from := max(s.fetchedEnd, next.offset)
	s.fetchedEnd = min(next.end()+lead, r.size)
	r.fetcher.Fetch(from, s.fetchedEnd-from)
}
