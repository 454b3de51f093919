// Package ledger holds the store's memory budget, and shares it out by priority:
//
//  1. what cannot be given up: the tables' own structures, the memtables that iterators pin, and the buffers of jobs
//  2. two memtables, which shrink by up to half to leave a quarter of the budget to the rest
//  3. whole filters and indexes
//  4. cached blocks and pages, which borrow whatever the others do not use at the moment
package ledger

import "sync"

const (
	// What is always set aside for the buffers of the log, a flush and a compaction.
	minWorkBytes = 3 << 20
	maxWorkBytes = 16 << 20
)

// Cache is the memory that has priorities 3 and 4.
type Cache interface {
	// Resize sets the size of all of it, and the part that whole filters and indexes may take.
	Resize(bytes, residentBytes int64)
}

// Usage is what the store's view holds at one moment.
type Usage struct {
	Tables, Memtables, PinnedMemtables int64
}

// Budget is the bytes to share out.
type Budget struct {
	Bytes int64
	// MemtableBytes is a memtable's full size, or 0 if the store takes no writes.
	MemtableBytes int64
}

// Shares is what a budget leaves to those who can do with less.
type Shares struct {
	MemtableBytes, CacheBytes, ResidentBytes int64
}

func (b Budget) workBytes() int64 {
	return min(max(b.Bytes/16, minWorkBytes), maxWorkBytes, b.Bytes/5)
}

// Share returns the shares beside that usage, and beside running jobs that take jobBytes.
func (b Budget) Share(u Usage, jobBytes int64) Shares {
	tables := min(u.Tables, b.Bytes/2) // or no page of a filter could stay in the cache
	full, work := b.MemtableBytes, b.workBytes()
	passing := u.PinnedMemtables + max(jobBytes-work, 0)

	held := tables + u.PinnedMemtables
	shortfall := held + 2*full - b.Bytes/4*3
	givenUp := max(min(shortfall, held, full), 0)

	// Filters and indexes are slow to load again. So they leave the memtables their full
	// room, and give way to what soon passes only when that room is in use.
	resident := b.Bytes - tables - 2*full - max(work, b.Bytes/8)
	resident -= max(passing-max(2*full-u.Memtables, 0), 0)

	// Memtables can outgrow their room: by a large batch, or by the logs that Open has read.
	cache := max(b.Bytes-tables-work-passing-u.Memtables, 0)
	return Shares{
		MemtableBytes: full - givenUp/2,
		CacheBytes:    cache,
		ResidentBytes: max(min(resident, cache), b.Bytes/16),
	}
}

// Ledger keeps a cache at its share. It is safe for concurrent use.
type Ledger struct {
	budget Budget
	cache  Cache

	mu         sync.Mutex
	usage      Usage
	jobBytes   int64
	flushBytes int64
	closed     bool
}

// New returns a ledger in which nothing is used yet.
func New(budget Budget, cache Cache) *Ledger { return &Ledger{budget: budget, cache: cache} }

// Update records the present usage, and returns the size at which a memtable is now full.
func (l *Ledger) Update(u Usage) (memtableBytes int64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.usage = u
	return l.apply().MemtableBytes
}

// JobBytes returns the most that all running jobs should take together.
func (l *Ledger) JobBytes() int64 { return l.budget.Bytes / 8 }

// Reserve sets memory aside for a job until Release, and reports whether it could. The first job always can.
func (l *Ledger) Reserve(bytes int64) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.jobBytes > 0 && l.jobBytes+bytes > l.JobBytes() {
		return false
	}
	l.jobBytes += bytes
	l.apply()
	return true
}

// Release gives back what Reserve set aside.
func (l *Ledger) Release(bytes int64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.jobBytes -= bytes
	l.apply()
}

// SetFlushBytes says what the running flush takes. That can never wait, and keeps no job from starting.
func (l *Ledger) SetFlushBytes(bytes int64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.flushBytes = bytes
	l.apply()
}

// Close empties the cache for good.
func (l *Ledger) Close() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.closed = true
	l.cache.Resize(0, 0)
}

func (l *Ledger) apply() Shares {
	shares := l.budget.Share(l.usage, l.jobBytes+l.flushBytes)
	if !l.closed {
		l.cache.Resize(shares.CacheBytes, shares.ResidentBytes)
	}
	return shares
}
