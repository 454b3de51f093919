package storedir

import (
	"bytes"
	"context"
	"errors"
	"io"
	"slices"

	"github.com/tamisdb/tamis/internal/codec"
	"github.com/tamisdb/tamis/internal/errs"
	"github.com/tamisdb/tamis/internal/hidden"
	"github.com/tamisdb/tamis/internal/manifest"
	"github.com/tamisdb/tamis/internal/seal"
	"github.com/tamisdb/tamis/wal"
)

var hiddenLog = hidden.Log[*wal.Writer, *wal.Reader]()

// BadRecord is the damage of a log's record that passes its checksum.
const BadRecord = "a record is malformed or out of sequence"

// NoKey is the damage of a plain file in the place of a sealed one.
const NoKey = "the file should be encrypted, but has no key"

// Log is a log that is open for reading.
type Log struct {
	*wal.Reader
	ID   uint64
	Path string
	Key  seal.KeyID
}

// Follow goes on at an offset that Offset has returned, in a log that is being written and now has that size.
func (l Log) Follow(offset, size int64) { hiddenLog.Follow(l.Reader, offset, size) }

// FollowLogs visits the live logs among a directory's names, oldest first, up to
// the first that a crash cut short. Later ones hold nothing that was promised,
// unless they show that they were synced. Visit must Replay each log.
func (d Dir) FollowLogs(m *manifest.Manifest, names []string, visit func(Log) error) error {
	return d.FollowLogsFrom(Place{}, m, names, visit)
}

// A Place is the end of a record in a log.
type Place struct {
	Log    uint64
	Offset int64
}

// FollowLogsFrom is FollowLogs for what comes after a place, to which an earlier call has got in a log that is still live.
func (d Dir) FollowLogsFrom(from Place, m *manifest.Manifest, names []string, visit func(Log) error) error {
	var lastID uint64 // of the last log that was visited
	var lastBytes int64
	broken := false
	ids := slices.DeleteFunc(LiveLogs(m, names), func(id uint64) bool { return id < from.Log })
	for i, id := range ids {
		var offset int64
		if id == from.Log {
			offset = from.Offset
		}
		err := d.withLog(FileName(id, LogSuffix), m.MarkOf(id), offset, func(log Log) error {
			follows := log.Header().Previous == lastID && log.Header().PreviousBytes == lastBytes
			if i > 0 && !follows {
				broken = true
			}
			if broken {
				return log.checkAbandoned(d.LogPath(lastID), lastBytes)
			}
			err := visit(log)
			lastID, lastBytes = id, log.Offset()
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// ReadLog visits one log of m's store.
func (d Dir) ReadLog(m *manifest.Manifest, id uint64, visit func(Log) error) error {
	return d.withLog(FileName(id, LogSuffix), m.MarkOf(id), 0, visit)
}

// Replay passes each record to apply, which reports false for a BadRecord.
func (l Log) Replay(ctx context.Context, apply func(record []byte) bool) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return eachRecord(l.Reader, func(record []byte, offset int64) error {
		if !apply(record) {
			return errs.Corrupt(l.Path, offset, BadRecord)
		}
		return context.Cause(ctx)
	})
}

// checkAbandoned reads a log that does not follow on from the last one replayed.
func (l Log) checkAbandoned(lastPath string, lastBytes int64) error {
	var err error
	for err == nil && l.Synced() == 0 {
		_, err = l.Next()
	}
	if l.Synced() > 0 {
		return errs.Corrupt(lastPath, lastBytes, "writes are missing between here and "+l.Path+", which was synced")
	}
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}

// withLog keeps a file in the log's format open while read runs. The reader starts at an earlier one's offset, or 0.
func (d Dir) withLog(name string, mark manifest.LogMark, offset int64, read func(Log) error) error {
	return d.WithFile(name, func(file io.ReaderAt, size int64) error {
		log, err := d.OpenLog(file, name, size, mark)
		if err != nil {
			return err
		}
		if offset > 0 {
			log.Follow(offset, size)
		}
		return read(log)
	})
}

// OpenLog reads the start of a file of the directory that is in the log's format.
func (d Dir) OpenLog(file io.ReaderAt, name string, size int64, mark manifest.LogMark) (Log, error) {
	log := Log{ID: FileNumber(name), Path: d.Join(name)}
	key, err := d.LogKey(file, name, size, mark)
	if err != nil {
		return log, err
	}
	log.Key = key.Wrapped().KeyID()
	log.Reader, err = wal.NewReader(key.With(file), log.Path, size, mark.Salt)
	return log, err
}

// LogKey returns the key of such a file, or nil for a plain one. That the ring lacks it shows only at the first record.
func (d Dir) LogKey(file io.ReaderAt, name string, size int64, mark manifest.LogMark) (*seal.Key, error) {
	path, start := d.Join(name), make([]byte, min(size, seal.EnvelopeBytes))
	if err := codec.ReadAt(file, path, start, 0); err != nil {
		return nil, err
	}
	unwritten := len(bytes.TrimLeft(start, "\x00")) == 0
	if unwritten && mark.Sealed || size < seal.EnvelopeBytes && seal.StartsEnvelope(start) {
		return seal.Lost(path), nil
	}
	wrapped, err := seal.ParseEnvelope(start, path, 0)
	switch {
	case err != nil || wrapped != "":
		return d.Keys.Key(wrapped, path), err
	case mark.Sealed:
		return nil, errs.Corrupt(path, 0, NoKey)
	}
	return nil, d.Keys.AdmitPlain(path)
}

// IsPlainLog reports whether a file can be read, and starts with something other than a key.
func (d Dir) IsPlainLog(name string) (plain bool) {
	_ = d.WithFile(name, func(file io.ReaderAt, size int64) error { // whoever reads its records meets the error too
		key, err := d.LogKey(file, name, size, manifest.LogMark{})
		plain = err == nil && key == nil && size > 0
		return err
	})
	return plain
}

// eachRecord visits the records up to the file's end, or its torn tail.
func eachRecord(r *wal.Reader, visit func(record []byte, offset int64) error) error {
	for {
		offset := r.Offset()
		record, err := r.Next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		if err := visit(record, offset); err != nil {
			return err
		}
	}
}
