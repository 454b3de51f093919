package ledger_test

import (
	"math"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tamisdb/tamis/internal/ledger"
	"github.com/tamisdb/tamis/internal/testkit"
)

const mib = 1 << 20

// It sets 16 MiB aside for buffers.
var usual = ledger.Budget{Bytes: 256 * mib, MemtableBytes: 64 * mib}

func TestPriorities(t *testing.T) {
	readOnly := ledger.Budget{Bytes: usual.Bytes}
	type usage = ledger.Usage
	for what, tc := range map[string]struct {
		budget                    ledger.Budget
		usage                     usage
		jobBytes                  int64
		memtable, cache, resident int64 // in MiB
	}{
		"blocks borrow what is idle":        {usual, usage{}, 0, 64, 240, 96},
		"memtables take from blocks only":   {usual, usage{Memtables: 128 * mib}, 0, 64, 112, 96},
		"tables take from filters too":      {usual, usage{Tables: 32 * mib}, 0, 64, 208, 64},
		"and then from memtables":           {usual, usage{Tables: 96 * mib}, 0, 48, 144, 16},
		"tables count up to half":           {usual, usage{Tables: 1024 * mib}, 0, 32, 112, 16},
		"a small job is paid for already":   {usual, usage{}, 16 * mib, 64, 240, 96},
		"a large one takes from blocks":     {usual, usage{}, 32 * mib, 64, 224, 96},
		"and from filters if need be":       {usual, usage{Memtables: 128 * mib}, 32 * mib, 64, 96, 80},
		"so does a pinned memtable":         {usual, usage{Memtables: 96 * mib, PinnedMemtables: 64 * mib}, 0, 64, 80, 64},
		"and a huge batch":                  {usual, usage{Memtables: 200 * mib}, 0, 64, 40, 40},
		"filters always keep a little":      {usual, usage{PinnedMemtables: 1024 * mib}, 0, 32, 0, 16},
		"a reader has no room for writes":   {readOnly, usage{}, 0, 0, 240, 224},
		"but counts the logs that it reads": {readOnly, usage{Memtables: 128 * mib}, 0, 0, 112, 112},
	} {
		want := ledger.Shares{MemtableBytes: tc.memtable * mib, CacheBytes: tc.cache * mib, ResidentBytes: tc.resident * mib}
		assert.Equal(t, want, tc.budget.Share(tc.usage, tc.jobBytes), what)
	}
}

func TestSharesStayWithinAnyBudget(t *testing.T) {
	rng := testkit.Rand(1)
	for _, bytes := range []int64{0, 1, 64 << 10, mib, 16 * mib, 256 * mib, 1 << 40, math.MaxInt64} {
		upTo := func(limit int64) int64 { return rng.Int64N(min(limit, 1<<50)+1) * rng.Int64N(2) }
		for range 2000 {
			b := ledger.Budget{Bytes: bytes, MemtableBytes: upTo(bytes / 2)}
			u := ledger.Usage{Tables: upTo(bytes / 2), Memtables: upTo(bytes), PinnedMemtables: upTo(bytes / 2)}
			jobBytes := upTo(bytes / 4)
			s := b.Share(u, jobBytes)

			free := max(bytes-u.Tables-u.Memtables-u.PinnedMemtables-jobBytes, 0)
			cacheFits := 0 <= s.CacheBytes && s.CacheBytes <= free
			residentFits := bytes/16 <= s.ResidentBytes && s.ResidentBytes <= max(s.CacheBytes, bytes/16)
			memtableFits := b.MemtableBytes/2 <= s.MemtableBytes && s.MemtableBytes <= b.MemtableBytes
			require.True(t, cacheFits && residentFits && memtableFits, "%+v, %+v and jobs of %d get %+v", b, u, jobBytes, s)
		}
	}
}

// cache has no lock, since the ledger resizes it under its own.
type cache struct{ bytes, residentBytes int64 }

func (c *cache) Resize(bytes, residentBytes int64) { *c = cache{bytes, residentBytes} }

func TestTheCacheFollowsUsageAndJobsUntilClose(t *testing.T) {
	var c cache
	l := ledger.New(usual, &c)
	require.EqualValues(t, 48*mib, l.Update(ledger.Usage{Tables: 96 * mib}))
	require.Equal(t, cache{144 * mib, 16 * mib}, c)
	require.True(t, l.Reserve(32*mib))
	require.Equal(t, cache{128 * mib, 16 * mib}, c)
	l.Update(ledger.Usage{})
	require.Equal(t, cache{224 * mib, 96 * mib}, c)
	l.Release(32 * mib)
	require.Equal(t, cache{240 * mib, 96 * mib}, c)

	l.Close()
	require.Zero(t, c)
	l.Update(ledger.Usage{})
	require.Zero(t, c)
}

func TestOnlyTheFirstJobMayPassTheLimit(t *testing.T) {
	l := ledger.New(usual, new(cache))
	limit := l.JobBytes()
	require.True(t, l.Reserve(10*limit))
	require.False(t, l.Reserve(1))
	l.Release(10 * limit)
	require.True(t, l.Reserve(limit-1))
	require.False(t, l.Reserve(2))
	require.True(t, l.Reserve(1), "a refusal takes nothing")
}

func TestConcurrentJobsGiveAllBack(t *testing.T) {
	var c cache
	l := ledger.New(usual, &c)
	var jobs sync.WaitGroup
	for range 8 {
		jobs.Go(func() {
			for range 200 {
				if l.Reserve(20 * mib) {
					l.Update(ledger.Usage{})
					l.Release(20 * mib)
				}
			}
		})
	}
	jobs.Wait()
	require.Equal(t, cache{240 * mib, 96 * mib}, c)
}
