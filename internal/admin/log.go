package admin

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"slices"

	"github.com/tamisdb/tamis/internal/batch"
	"github.com/tamisdb/tamis/internal/codec"
	"github.com/tamisdb/tamis/internal/commit"
	"github.com/tamisdb/tamis/internal/errs"
	"github.com/tamisdb/tamis/internal/manifest"
	"github.com/tamisdb/tamis/internal/seal"
	"github.com/tamisdb/tamis/internal/storedir"
	"github.com/tamisdb/tamis/wal"
)

const logHeaderBytes = codec.EnvelopeBytes + 24

// A record is one commit in a log.
type record struct {
	bytes       []byte
	first, last uint64 // the numbers of its operations
	kinds       [batch.DeleteRange + 1]uint64
}

// parseRecord reports false if data is malformed.
func parseRecord(data []byte) (record, bool) {
	first, _, _ := commit.RecordSeq(data)
	r := record{bytes: data, first: first, last: first - 1}
	ok := commit.EachOp(data, func(seq uint64, op batch.Op) {
		r.last = seq
		r.kinds[op.Kind]++
	})
	return r, ok
}

// A logEnd is the last write that Open would find, and the place just after it.
type logEnd struct {
	seq    uint64
	path   string
	offset int64
}

// checkLogs reads the live logs among a directory's names as Open would.
func checkLogs(ctx context.Context, dir storedir.Dir, m *manifest.Manifest, names []string) (logEnd, error) {
	end := logEnd{seq: m.Seq, path: dir.Join(storedir.ManifestName)}
	if m.Log != 0 && !slices.Contains(storedir.LiveLogs(m, names), m.Log) {
		return end, dir.Missing(m, storedir.FileName(m.Log, storedir.LogSuffix))
	}
	err := dir.FollowLogs(m, names, func(log storedir.Log) error { return end.follow(ctx, log) })
	return end, err
}

// checkHistory reads the kept logs as the change feed would. It leaves out one that may never have been whole, or whose key has been given up.
func checkHistory(ctx context.Context, dir storedir.Dir, m *manifest.Manifest) error {
	var damage []error
	for i, kept := range m.History.Logs {
		if !kept.Sound || dir.Keys.Require(kept.Key, "") != nil {
			continue
		}
		last := m.Seq
		if i+1 < len(m.History.Logs) {
			last = m.History.Logs[i+1].First - 1
		}
		err := checkKeptLog(ctx, dir, m, kept, last)
		if err != nil && !errors.Is(err, errs.ErrCorrupt) {
			return err
		}
		damage = append(damage, err)
	}
	return errors.Join(damage...)
}

func checkKeptLog(ctx context.Context, dir storedir.Dir, m *manifest.Manifest, kept manifest.KeptLog, last uint64) error {
	end := logEnd{seq: kept.First - 1}
	err := dir.ReadLog(m, kept.ID, func(log storedir.Log) error { return end.follow(ctx, log) })
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return errs.Corrupt(dir.LogPath(kept.ID), 0, "the manifest keeps this log as history, but it is missing")
	case err == nil && end.seq < last:
		return errs.Corrupt(end.path, end.offset, "kept history is missing from here on")
	}
	return err
}

// follow moves the end on through a log.
func (end *logEnd) follow(ctx context.Context, log storedir.Log) error {
	err := log.Replay(ctx, func(data []byte) bool {
		next, ok := parseRecord(data)
		ok, end.seq = ok && next.first == end.seq+1, next.last
		return ok
	})
	end.path, end.offset = log.Path, log.Offset()
	return err
}

// salvageLog visits every intact record of a log, also past damage or a torn
// tail. Without a mark, the salt is taken from the header.
func salvageLog(ctx context.Context, dir storedir.Dir, name string, mark manifest.LogMark, damage *Damage, visit func(record)) error {
	var last uint64
	return salvageRecords(ctx, dir, name, mark, damage, func(data []byte, offset int64) error {
		next, ok := parseRecord(data)
		if !ok || next.first <= last {
			return errs.Corrupt(dir.Join(name), offset, storedir.BadRecord)
		}
		visit(next)
		last = next.last
		return nil
	})
}

// salvageRecords is salvageLog for any file in the log's format. It notes the damage that visit reports, and goes on.
func salvageRecords(ctx context.Context, dir storedir.Dir, name string, mark manifest.LogMark, damage *Damage, visit func(data []byte, offset int64) error) error {
	path := dir.Join(name)
	return dir.WithFile(name, func(file io.ReaderAt, size int64) error {
		key, err := dir.LogKey(file, name, size, mark)
		if err == nil && size > seal.EnvelopeBytes+logHeaderBytes && key.Wrapped().KeyID() != 0 {
			err = key.Err()
		}
		if err != nil {
			return damage.noteOrReturn(err) // no record can be read
		}
		r, err := wal.NewReader(key.With(file), path, size, mark.Salt)
		if damage.note(ownDamage(err, path)) {
			r, err = wal.NewReader(key.With(headless{file, key.Wrapped().EnvelopeBytes() + logHeaderBytes}), path, size, mark.Salt)
			if err == nil {
				err = r.Skip()
			}
		}
		for err == nil {
			offset := r.Offset()
			data, readErr := r.Next()
			switch {
			case ctx.Err() != nil:
				return context.Cause(ctx)
			case errors.Is(readErr, io.EOF) || damage.note(readErr):
				err = r.Skip()
			case readErr != nil:
				return readErr
			default:
				if err := visit(data, offset); err != nil && !damage.note(err) {
					return err
				}
			}
		}
		if errors.Is(err, io.EOF) {
			return nil
		}
		return err
	})
}

// headless shows a log as one whose header never reached the disk, in which a reader can still find records.
type headless struct {
	io.ReaderAt
	headerEnd int64
}

func (h headless) ReadAt(p []byte, offset int64) (int, error) {
	n, err := h.ReaderAt.ReadAt(p, offset)
	clear(p[:min(int64(n), max(h.headerEnd-offset, 0))])
	return n, err
}
