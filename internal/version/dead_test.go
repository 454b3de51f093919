package version_test

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tamisdb/tamis/entry"
	"github.com/tamisdb/tamis/internal/testkit"
	"github.com/tamisdb/tamis/internal/tombstone"
	"github.com/tamisdb/tamis/internal/version"
)

const now = 1000

func horizon(snapshots ...version.Moment) *version.Horizon {
	h := version.NewHorizon(snapshots, entry.MaxSeq, now)
	return &h
}

func TestAssess(t *testing.T) {
	plain := puts(0, 1000, 10)
	overwritten := slices.Concat(plain, puts(0, 1000, 20))
	thrice := slices.Concat(overwritten, puts(0, 1000, 30))
	underNewer := slices.Concat(puts(0, 500, 10), puts(500, 1000, 40))
	expiring := func(at int64) []entry.Entry {
		return slices.Concat(puts(0, 500, 10), writes(500, 1000, entry.Version{Seq: 10, Expiry: at}))
	}
	tombstones := writes(0, 1000, entry.Version{Seq: 10, Kind: entry.Delete})
	all, quarter := fragments{fragment(0, 1000, 30)}, fragments{fragment(250, 500, 30)}
	for what, tc := range map[string]struct {
		entries []entry.Entry
		deletes fragments
		horizon *version.Horizon
		share   float64
		whole   bool
		held    bool
		unread  bool
	}{
		"all is live":                  {entries: plain, horizon: horizon(), unread: true},
		"older versions":               {entries: overwritten, horizon: horizon(), share: 0.5, unread: true},
		"that a snapshot sees":         {entries: overwritten, horizon: horizon(version.Moment{Seq: 15}), held: true},
		"a snapshot keeps one of two":  {entries: thrice, horizon: horizon(version.Moment{Seq: 15}), share: 0.33, held: true},
		"a snapshot from before them":  {entries: overwritten, horizon: horizon(version.Moment{Seq: 5}), share: 0.5, unread: true},
		"tombstones":                   {entries: tombstones, horizon: horizon(), share: 1, unread: true},
		"that a transaction must meet": {entries: tombstones, horizon: &version.Horizon{OldestTransaction: 5}, held: true},
		"not yet expired":              {entries: expiring(now + 1), horizon: horizon(), unread: true},
		"expired":                      {entries: expiring(now), horizon: horizon(), share: 0.5, unread: true},
		"but not for a snapshot":       {entries: expiring(now), horizon: horizon(version.Moment{Seq: 10, Now: now - 1}), held: true},
		"all is deleted":               {entries: plain, deletes: all, horizon: horizon(), share: 1, whole: true, unread: true},
		"after a snapshot":             {entries: plain, deletes: all, horizon: horizon(version.Moment{Seq: 10}), held: true, unread: true},
		"before a snapshot":            {entries: plain, deletes: all, horizon: horizon(version.Moment{Seq: 30}), share: 1, whole: true},
		"a snapshot sees half":         {entries: overwritten, deletes: all, horizon: horizon(version.Moment{Seq: 15}), share: 0.5, held: true},
		"all but the last key":         {entries: plain, deletes: fragments{fragment(0, 999, 30)}, horizon: horizon(), share: 1},
		"all but the first key":        {entries: plain, deletes: fragments{fragment(1, 1000, 30)}, horizon: horizon(), share: 1},
		"a quarter is deleted":         {entries: plain, deletes: quarter, horizon: horizon(), share: 0.25},
		"half is newer than a delete":  {entries: underNewer, deletes: all, horizon: horizon(), share: 0.5},
		"all is newer than a delete":   {entries: puts(0, 1000, 40), deletes: all, horizon: horizon(), unread: true},
	} {
		table, f := written(t, 1, tc.entries)
		dead, err := table.Assess(setOf(tc.deletes...), tc.horizon)
		require.NoError(t, err, what)
		assert.InDelta(t, tc.share, float64(dead.Bytes)/float64(table.Bytes), 0.04, what)
		assert.Equal(t, tc.share == 0, dead.Bytes == 0, "%s: a rewrite that frees nothing must never be due", what)
		assert.Equal(t, tc.whole, dead.Whole, what)
		table.Dead = dead
		assert.Equal(t, tc.held, version.RunOf(table).Totals().Held, what)
		if tc.unread {
			assert.Zero(t, f.reads, what)
		}
	}
}

func TestAssessWeighsEntriesByTheirBytes(t *testing.T) {
	entries := puts(0, 1000, 10)
	for i := range 10 {
		entries[i].Value = make([]byte, 60_000)
	}
	table, _ := written(t, 1, entries)
	dead, err := table.Assess(setOf(fragment(0, 10, 30)), horizon())
	require.NoError(t, err)
	require.InDelta(t, 0.74, float64(dead.Bytes)/float64(table.Bytes), 0.04)
}

func TestAssessSaysWhenMoreExpires(t *testing.T) {
	var entries []entry.Entry
	for n := range 1000 {
		entries = append(entries, writes(n, n+1, entry.Version{Seq: 10, Expiry: int64(1 + n)})...)
	}
	table, _ := written(t, 1, entries)
	h := &version.Horizon{OldestTransaction: entry.MaxSeq}
	for {
		dead, err := table.Assess(tombstone.Set{}, h)
		require.NoError(t, err)
		require.InDelta(t, float64(h.Now)/1000, float64(dead.Bytes)/float64(table.Bytes), 0.04)
		if dead.NextExpiry == 0 {
			break
		}
		require.Greater(t, dead.NextExpiry, h.Now)
		table.Dead, h.Now = dead, dead.NextExpiry
	}
	require.EqualValues(t, 1000, h.Now)
}

func TestAssessReadsAgainOnlyAfterAChangeOrAFailure(t *testing.T) {
	table, f := written(t, 1, slices.Concat(puts(0, 1000, 10), puts(0, 1000, 20), puts(0, 1000, 30)))
	both := horizon(version.Moment{Seq: 15}, version.Moment{Seq: 25})
	assess := func(h *version.Horizon) (reads int, err error) {
		f.reads = 0
		table.Dead, err = table.Assess(tombstone.Set{}, h)
		return f.reads, err
	}
	f.broken = true
	_, err := assess(both)
	require.ErrorIs(t, err, testkit.ErrInjected)

	f.broken = false
	reads, err := assess(both)
	require.NoError(t, err)
	require.Positive(t, reads)
	require.Zero(t, table.Dead.Bytes)

	reads, err = assess(horizon(version.Moment{Seq: 15}, version.Moment{Seq: 25}, version.Moment{Seq: 40}))
	require.NoError(t, err)
	require.Zero(t, reads, "a later snapshot changes nothing")

	_, err = assess(horizon(version.Moment{Seq: 25}))
	require.NoError(t, err)
	require.InDelta(t, 0.33, float64(table.Dead.Bytes)/float64(table.Bytes), 0.04)
}
