package storedir_test

import (
	"context"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tamisdb/tamis/internal/errs"
	"github.com/tamisdb/tamis/internal/manifest"
	"github.com/tamisdb/tamis/internal/storedir"
	"github.com/tamisdb/tamis/wal"
)

var withLogs = &manifest.Manifest{StoreID: 77, NextID: 3, Log: 2}

// writeLog syncs each record, and returns the header of a log that follows on.
func writeLog(t *testing.T, d storedir.Dir, id uint64, h wal.Header, records ...string) wal.Header {
	h.Salt = withLogs.LogSalt(id)
	w, err := wal.Create(d.FS, d.LogPath(id), h, wal.Options{})
	require.NoError(t, err)
	for _, record := range records {
		appendSynced(t, w, []byte(record))
	}
	require.NoError(t, w.Close())
	return wal.Header{Previous: id, PreviousBytes: w.Size()}
}

func replay(ctx context.Context, t *testing.T, d storedir.Dir) (records []string, err error) {
	names, err := d.List()
	require.NoError(t, err)
	err = d.FollowLogs(withLogs, names, func(log storedir.Log) error {
		return log.Replay(ctx, func(record []byte) bool {
			records = append(records, string(record))
			return string(record) != "bad"
		})
	})
	return records, err
}

func TestLogsAreReplayedUpToTheFirstGap(t *testing.T) {
	_, d := newStore(t)
	next := writeLog(t, d, 1, wal.Header{}, "flushed")
	next = writeLog(t, d, 2, next, "a", "b")
	next = writeLog(t, d, 5, next, "c")
	next.PreviousBytes++
	afterGap := writeLog(t, d, 6, next, "never promised")
	writeLog(t, d, 7, afterGap, "nor this")
	records, err := replay(t.Context(), t, d)
	require.NoError(t, err)
	require.Equal(t, []string{"a", "b", "c"}, records)

	writeLog(t, d, 7, afterGap, "promised", "and shown to be")
	_, err = replay(t.Context(), t, d)
	require.ErrorIs(t, err, errs.ErrCorrupt)
	require.ErrorContains(t, err, d.LogPath(5))
}

func TestReplayStopsAtABadRecordOrOnCancel(t *testing.T) {
	_, d := newStore(t)
	writeLog(t, d, 2, wal.Header{}, "a", "bad", "c")
	records, err := replay(t.Context(), t, d)
	require.Equal(t, errs.Corrupt(d.LogPath(2), 61, storedir.BadRecord), err)
	require.Len(t, records, 2)

	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	records, err = replay(ctx, t, d)
	require.ErrorIs(t, err, context.Canceled)
	require.Empty(t, records)
}

func TestALaterLogGivesAwayAnOldManifest(t *testing.T) {
	_, d := newStore(t)
	closed := *withLogs
	closed.Log = 0
	writeManifest(t, d, &closed)
	writeLog(t, d, 2, wal.Header{}, "flushed")
	writeLog(t, d, 3, wal.Header{})
	_, _, err := d.Read()
	require.NoError(t, err)

	writeLog(t, d, 3, wal.Header{}, "later")
	_, _, err = d.Read()
	require.ErrorIs(t, err, errs.ErrCorrupt)
	require.ErrorContains(t, err, "out of date")
}
