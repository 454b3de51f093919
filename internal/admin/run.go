package admin

import (
	"bytes"
	"context"
	"errors"
	"io"

	"github.com/tamisdb/tamis/entry"
	"github.com/tamisdb/tamis/internal/seal"
	"github.com/tamisdb/tamis/internal/storedir"
	"github.com/tamisdb/tamis/vfs"
)

const (
	runSuffix = ".run"

	maxRunFrameBytes = 256 << 10

	maxMarks        = 64
	maxMarkKeyBytes = 128
)

// A run is a temporary file of plain frames of sorted puts, with equal keys
// newest first. It is never synced, since nothing reads it after a crash.
type run struct {
	path         string
	seq          uint64    // of all its puts
	key          *seal.Key // or nil
	size         int64
	longestFrame int
	marks        []mark
	file         vfs.File // while it is merged
}

// A mark is where a stretch of a run begins.
type mark struct {
	key   []byte // see markKey
	bytes int64
	place
}

// markKey cuts a key short, so that marks take little memory. Keys whose marks differ sort as those do.
func markKey(key []byte) []byte { return bytes.Clone(key[:min(len(key), maxMarkKeyBytes)]) }

// readingBytes is the memory that one merge of the runs needs.
func readingBytes(runs []*run) (total int64) {
	for _, r := range runs {
		total += int64(r.longestFrame)
		for _, m := range r.marks {
			total += int64(len(m.key))
		}
	}
	return total
}

func (t *target) writeRun(ctx context.Context, in entry.Stream, seq uint64) (*run, error) {
	r := &run{path: t.path(storedir.FileName(t.newID(), runSuffix)), seq: seq}
	sealer := t.Keys.NewSealer()
	r.key = t.Keys.Key(sealer.Wrapped(), r.path) // the wrapped key is kept only in memory
	file, err := t.dir.FS.Create(r.path)
	if err != nil {
		return nil, err
	}
	out := frameWriter{w: io.NewOffsetWriter(file, 0), name: r.path, frameBytes: int(min(max(t.MemoryBytes/512, 1<<10), maxRunFrameBytes))}
	out.sealer = sealer
	err = out.writeAll(ctx, in, func(key []byte) {
		r.grow(out.offset)
		r.mark(key, out.place)
	})
	r.grow(out.offset)
	return r, errors.Join(err, file.Close())
}

// grow counts the frame that has brought the run to that size.
func (r *run) grow(size int64) {
	if n := len(r.marks); n > 0 {
		r.marks[n-1].bytes += size - r.size
	}
	r.size, r.longestFrame = size, max(r.longestFrame, int(size-r.size))
}

// mark notes a new frame's first key, if the last stretch is as long as the first.
// When there are too many marks, it joins their stretches in pairs.
func (r *run) mark(key []byte, at place) {
	if n := len(r.marks); n > 0 && r.marks[n-1].bytes < r.marks[0].bytes {
		return
	}
	if len(r.marks) == maxMarks {
		for i := range maxMarks / 2 {
			pair := r.marks[2*i]
			pair.bytes += r.marks[2*i+1].bytes
			r.marks[i] = pair
		}
		r.marks = r.marks[:maxMarks/2]
	}
	r.marks = append(r.marks, mark{key: markKey(key), place: at})
}

// stream yields the puts, starting somewhat before a key.
func (r *run) stream(from []byte) entry.Stream {
	s := &frameReader{name: r.path, putsBytes: r.longestFrame, key: r.key}
	s.entry.Seq, from = r.seq, markKey(from)
	for _, m := range r.marks {
		if bytes.Compare(m.key, from) < 0 {
			s.place = m.place
		}
	}
	s.r = io.NewSectionReader(r.file, s.offset, r.size-s.offset)
	s.stored.Grow(r.longestFrame + bytes.MinRead) // or it would double past that
	return s
}
