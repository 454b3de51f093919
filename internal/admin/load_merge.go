package admin

import (
	"bytes"
	"context"
	"errors"
	"runtime"
	"slices"
	"sync"

	"github.com/tamisdb/tamis/entry"
	"github.com/tamisdb/tamis/internal/build"
	"github.com/tamisdb/tamis/internal/manifest"
)

func (l *Loader) addRun(tier int, r *run) error {
	if tier == len(l.tiers) {
		l.tiers = append(l.tiers, nil)
	}
	if older := l.tiers[tier]; !l.mergeable(append(older, r)) {
		merged, err := l.mergeRuns(older)
		if err != nil {
			return err
		}
		if err := l.addRun(tier+1, merged); err != nil {
			return err
		}
		l.tiers[tier] = nil
	}
	l.tiers[tier] = append(l.tiers[tier], r)
	return nil
}

// mergeable reports whether one merge has the memory and the descriptors for
// the runs, beside the lock, the spills and its own output. Any two must do.
func (l *Loader) mergeable(runs []*run) bool {
	return len(runs) <= 2 || len(runs)+maxSpills+2 <= l.MaxOpenFiles && readingBytes(runs) <= l.MemoryBytes/4
}

// mergeRuns replaces runs, which are oldest first, by one.
func (l *Loader) mergeRuns(runs []*run) (merged *run, err error) {
	err = l.consume(runs, func() (err error) {
		merged, err = l.writeRun(l.ctx, newest(streamsOf(runs, nil), entry.Range{}, l.deletes, 0), runs[len(runs)-1].seq)
		return err
	})
	return merged, err
}

func streamsOf(runs []*run, from []byte) (streams []entry.Stream) {
	for _, r := range runs {
		streams = append(streams, r.stream(from))
	}
	return streams
}

// finish writes the tables. Base, unless nil, is older than all puts, and has the number 0.
func (l *Loader) finish(base entry.Stream) (*manifest.Manifest, error) {
	l.chunk.sort()
	for len(l.spills) > 0 {
		if _, err := l.awaitSpill(); err != nil {
			return nil, err
		}
	}
	slices.Reverse(l.tiers)
	runs := slices.Concat(l.tiers...)
	for !l.mergeable(runs) {
		from := len(runs) - 2 // the newest are the shortest
		for l.mergeable(runs[from-1:]) && !l.mergeable(runs[:from+1]) {
			from--
		}
		merged, err := l.mergeRuns(runs[from:])
		if err != nil {
			return nil, err
		}
		runs = append(runs[:from], merged)
	}
	var parts []build.Files
	err := l.consume(runs, func() (err error) {
		if base == nil {
			parts, err = l.writeRanges(runs, l.divide(runs))
		} else {
			parts, err = l.writeRanges(runs, []entry.Range{{}}, base) // it can be read only in order
		}
		return err
	})
	return l.manifestOf(parts...), err
}

// divide cuts the keys into ranges of about equal size, as many as can be merged at once.
func (l *Loader) divide(runs []*run) []entry.Range {
	marks, total := l.chunk.marks(), int64(0)
	for _, r := range runs {
		marks = append(marks, r.marks...)
	}
	for _, m := range marks {
		total += m.bytes
	}
	slices.SortFunc(marks, func(a, b mark) int { return bytes.Compare(a.key, b.key) })
	parts := min(
		int64(runtime.GOMAXPROCS(0)),
		int64(l.MaxOpenFiles-len(runs)-1)/2, // each writes a table and a blob file
		l.MemoryBytes/2/(readingBytes(runs)+l.TableBytes()/2+writerBytes+build.CodecBytes(l.Codec)),
		total/l.TableBytes(),
	)
	ranges, before := []entry.Range{{}}, int64(0)
	for _, m := range marks {
		last := &ranges[len(ranges)-1]
		if n := int64(len(ranges)); n < parts && before >= total/parts*n && bytes.Compare(m.key, last.Start) > 0 {
			last.End = m.key
			ranges = append(ranges, entry.Range{Start: m.key})
		}
		before += m.bytes
	}
	return ranges
}

func (l *Loader) writeRanges(runs []*run, ranges []entry.Range, older ...entry.Stream) ([]build.Files, error) {
	ctx, fail := context.WithCancelCause(l.ctx)
	defer fail(nil)
	parts := make([]build.Files, len(ranges))
	var workers sync.WaitGroup
	for i, bounds := range ranges {
		workers.Go(func() {
			streams := slices.Concat(older, streamsOf(runs, bounds.Start), []entry.Stream{l.chunk.stream(bounds.Start, l.deletes)})
			var err error
			parts[i], err = l.writeFiles(ctx, newest(streams, bounds, l.deletes, deletedAt), l.growingTables)
			if err != nil {
				fail(err)
			}
		})
	}
	workers.Wait()
	return parts, context.Cause(ctx)
}

// consume opens the runs for read, and then removes them.
func (l *Loader) consume(runs []*run, read func() error) (err error) {
	for i := 0; i < len(runs) && err == nil; i++ {
		runs[i].file, err = l.dir.FS.Open(runs[i].path)
	}
	if err == nil {
		err = read()
	}
	for _, r := range runs {
		if r.file != nil {
			_ = r.file.Close() // it was only read
		}
		err = errors.Join(err, l.dir.FS.Remove(r.path))
	}
	return err
}
