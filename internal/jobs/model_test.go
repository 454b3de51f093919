package jobs

import (
	"context"
	"encoding/binary"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/tamisdb/tamis/entry"
	"github.com/tamisdb/tamis/internal/build"
	"github.com/tamisdb/tamis/internal/catalog"
	"github.com/tamisdb/tamis/internal/hidden"
	"github.com/tamisdb/tamis/internal/manifest"
	"github.com/tamisdb/tamis/internal/pick"
	"github.com/tamisdb/tamis/internal/version"
	"github.com/tamisdb/tamis/sstable"
	"github.com/tamisdb/tamis/vfs"
)

// The bytes of one entry, as in the benchmark: as the user gives it, in a memtable, and in a table or log.
const (
	userEntryBytes     = 116
	memtableEntryBytes = 172
	storedEntryBytes   = 70
)

// A model is a Writer whose tables have no bytes. It assumes:
//
//   - The first writes put each key once, in scattered order. Each later one overwrites a key
//     drawn uniformly. So a table is known by which writes it holds for which keys, and it
//     has the number of distinct keys that is to be expected of those.
//   - All entries are of one size. There are no deletes, expiry or snapshots.
//   - What a table hides is estimated as Tables does it, with the error of as many samples.
//   - A flush and each step of a merge run at a fixed speed, however many run at once, and
//     each table costs tableTime more. Edits of the manifest take no time.
//
// It is also the catalog's disk, to know which tables exist.
type model struct {
	vfs.FS
	catalog *catalog.Catalog
	keys    uint64
	// Bytes of tables a second: those that a flush writes, and those that a merge reads.
	flushSpeed, mergeSpeed float64
	// beforeMerge, if set, may hold up or fail a step.
	beforeMerge func(context.Context, *pick.Plan, *Step) error

	mu        sync.Mutex
	files     map[string]modelFile // by path
	diskBytes int64                // of the files, and of the tables being written
	peaks     peaks
	fault     error // the first merge that left out writes between its inputs
}

// tableTime is for creating, syncing and sampling a table.
const tableTime = 2 * time.Millisecond

type peaks struct {
	diskBytes, jobBytes, stepBytes int64
	files, jobTables               int
}

type modelFile struct {
	pieces []piece
	bytes  int64
}

// A piece is those of the writes after+1 to last that went to the keys from start up to end.
type piece struct{ start, end, after, last uint64 }

// keyOf has the benchmark's length, which counts in the manifest.
func keyOf(n uint64) []byte { return binary.BigEndian.AppendUint64(make([]byte, 8, 16), n) }

func numberOf(key []byte) uint64 { return binary.BigEndian.Uint64(key[8:]) }

// density returns the share of all keys that the writes after+1 to last go to.
func (m *model) density(after, last uint64) float64 {
	first := min(last, m.keys) - min(after, m.keys)
	overwrites := last - after - first
	return 1 - (1-float64(first)/float64(m.keys))*math.Exp(-float64(overwrites)/float64(m.keys))
}

func (m *model) keysIn(pieces []piece) (keys float64) {
	for _, p := range pieces {
		keys += float64(p.end-p.start) * m.density(p.after, p.last)
	}
	return keys
}

// overlay returns the union of two lists of pieces in key order, and an error if some key lacks writes between the two.
func overlay(a, b []piece) (union []piece, err error) {
	var at uint64
	for len(a)+len(b) > 0 {
		if len(a) == 0 || len(b) > 0 && max(b[0].start, at) < max(a[0].start, at) {
			a, b = b, a
		}
		p := a[0]
		p.start = max(p.start, at)
		switch {
		case len(b) == 0:
		case b[0].start > p.start:
			p.end = min(p.end, b[0].start)
		default:
			if p.after > b[0].last || b[0].after > p.last {
				err = fmt.Errorf("writes are missing between %+v and %+v", p, b[0])
			}
			p = piece{p.start, min(p.end, b[0].end), min(p.after, b[0].after), max(p.last, b[0].last)}
		}
		union, at = appendPiece(union, p), p.end
		a, b = endingAfter(a, at), endingAfter(b, at)
	}
	return union, err
}

func endingAfter(pieces []piece, key uint64) []piece {
	for len(pieces) > 0 && pieces[0].end <= key {
		pieces = pieces[1:]
	}
	return pieces
}

func appendPiece(pieces []piece, p piece) []piece {
	if n := len(pieces) - 1; n >= 0 && pieces[n] == (piece{pieces[n].start, p.start, p.after, p.last}) {
		pieces[n].end = p.end
		return pieces
	}
	return append(pieces, p)
}

// read returns what one run's tables hold in a range.
func (m *model) read(tables []*version.Table, r entry.Range) (pieces []piece) {
	start, end := uint64(0), m.keys
	if r.Start != nil {
		start = numberOf(r.Start)
	}
	if r.End != nil {
		end = numberOf(r.End)
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, t := range tables {
		if !r.Touches(t.Smallest, t.Largest) {
			continue
		}
		for _, p := range m.files[t.File.Name()].pieces {
			p.start, p.end = max(p.start, start), min(p.end, end)
			if p.start < p.end {
				pieces = appendPiece(pieces, p)
			}
		}
	}
	return pieces
}

// runsOf lists each run's tables, newest first.
func runsOf(levels *version.Levels) [][]*version.Table {
	return slices.Concat(slices.Collect(slices.Chunk(levels[0], 1)), levels[1:])
}

// Flush implements Writer. The memtable's Keys is its number of writes.
func (m *model) Flush(plan *pick.Plan, mem *Memtable, v *version.Version, _ *version.Horizon) (Output, error) {
	pieces := []piece{{0, m.keys, mem.Seq - uint64(mem.Keys), mem.Seq}}
	took := seconds(m.keysIn(pieces) * storedEntryBytes / m.flushSpeed)
	return m.write(context.Background(), [][]piece{pieces}, plan, v.Runs, took)
}

// Merge implements Writer.
func (m *model) Merge(ctx context.Context, plan *pick.Plan, step *Step, v *version.Version, _ *version.Horizon) (Output, error) {
	if m.beforeMerge != nil {
		if err := m.beforeMerge(ctx, plan, step); err != nil {
			return Output{}, err
		}
	}
	var merged []piece
	var readBytes float64
	for _, run := range runsOf(&plan.Inputs) {
		pieces := m.read(run, step.Range)
		if len(pieces) == 0 {
			continue
		}
		readBytes += m.keysIn(pieces) * storedEntryBytes
		var err error
		merged, err = overlay(merged, pieces)
		m.noteFault(err)
	}
	m.noteStep(plan.Size(), int64(readBytes))
	return m.write(ctx, m.cut(merged, step.Limit, plan.Cuts), plan, v.Beneath(plan.Target), seconds(readBytes/m.mergeSpeed))
}

func seconds(s float64) time.Duration { return time.Duration(s * float64(time.Second)) }

// cut deals pieces into tables, as package build does.
func (m *model) cut(pieces []piece, limit build.Limit, cuts [][]byte) (tables [][]piece) {
	full := min(float64(limit.Bytes)/storedEntryBytes, float64(limit.Entries))
	var room float64
	for _, p := range pieces {
		density := m.density(p.after, p.last)
		for p.start < p.end {
			for len(cuts) > 0 && numberOf(cuts[0]) <= p.start {
				cuts, room = cuts[1:], 0
			}
			if room <= 0 {
				tables, room = append(tables, nil), full
			}
			part := p
			part.end = min(p.end, p.start+uint64(room/density)+1)
			if len(cuts) > 0 {
				part.end = min(part.end, numberOf(cuts[0]))
			}
			tables[len(tables)-1] = append(tables[len(tables)-1], part)
			room -= float64(part.end-part.start) * density
			p.start = part.end
		}
	}
	return tables
}

// write takes the disk space at once, and then the time.
func (m *model) write(ctx context.Context, contents [][]piece, plan *pick.Plan, beneath []version.Run, took time.Duration) (Output, error) {
	var tables []*version.Table
	for _, pieces := range contents {
		tables = append(tables, m.create(pieces, plan.BitsPerKey, beneath))
	}
	select {
	case <-time.After(took + time.Duration(len(tables))*tableTime):
		return Output{Tables: tables}, nil
	case <-ctx.Done():
		for _, t := range tables {
			_ = m.Remove(t.File.Name()) // never fails for a table
		}
		return Output{}, context.Cause(ctx)
	}
}

func (m *model) create(pieces []piece, bitsPerKey float64, beneath []version.Run) *version.Table {
	keys := uint64(math.Ceil(m.keysIn(pieces)))
	meta := manifest.Table{ID: m.catalog.NewID(), Bytes: int64(keys) * storedEntryBytes, Identity: hidden.Identity{1}}
	meta.Info = sstable.Info{
		Smallest: keyOf(pieces[0].start), Largest: keyOf(pieces[len(pieces)-1].end - 1), MinSeq: entry.MaxSeq,
		Entries: keys, Keys: keys, Blocks: keys*userEntryBytes/4096 + 1, DataBytes: meta.Bytes, RawBytes: int64(keys) * userEntryBytes,
		Filter: sstable.FilterInfo{Kind: 1, Lines: uint64(bitsPerKey*float64(keys)/512) + 1, Probes: 1, Keys: keys, SetBits: keys},
	}
	for _, p := range pieces {
		meta.MinSeq, meta.MaxSeq = min(meta.MinSeq, p.after+1), max(meta.MaxSeq, p.last)
	}
	meta.ShadowedBytes = m.sampleHidden(pieces, beneath)
	t := m.catalog.OpenTable(meta)

	m.mu.Lock()
	defer m.mu.Unlock()
	m.files[t.File.Name()] = modelFile{pieces, t.Bytes}
	m.diskBytes += t.Bytes
	m.peaks.diskBytes, m.peaks.files = max(m.peaks.diskBytes, m.diskBytes), max(m.peaks.files, len(m.files))
	return t
}

// sampleHidden estimates the bytes of the keys that are both in the pieces and in an earlier write.
func (m *model) sampleHidden(pieces []piece, beneath []version.Run) int64 {
	var hidden, sampled float64
	for _, p := range pieces {
		shared := m.density(p.after, p.last) + m.density(0, p.after) - m.density(0, p.last)
		hidden += float64(p.end-p.start) * shared * storedEntryBytes
	}
	first, last := pieces[0], pieces[len(pieces)-1]
	for _, run := range beneath {
		sampled += float64(run.Totals().Bytes) * float64(last.end-first.start) / float64(m.keys)
	}
	sampled = max(sampled, hidden)
	random, hits := rand.New(rand.NewPCG(first.start, first.last)), 0
	for range shadowSamples {
		if random.Float64()*sampled < hidden {
			hits++
		}
	}
	return int64(sampled * float64(hits) / shadowSamples)
}

// Landmarks implements Writer.
func (m *model) Landmarks(t *version.Table, parts int) (landmarks [][]byte) {
	limit := build.Limit{Bytes: t.Bytes/int64(parts) + storedEntryBytes, Entries: math.MaxInt64}
	for _, part := range m.cut(m.read([]*version.Table{t}, entry.Range{}), limit, nil)[1:] {
		landmarks = append(landmarks, keyOf(part[0].start))
	}
	return landmarks
}

// Remove implements vfs.FS.
func (m *model) Remove(path string) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	f, isTable := m.files[path]
	if !isTable {
		return m.FS.Remove(path)
	}
	m.diskBytes -= f.bytes
	delete(m.files, path)
	return nil
}

func (m *model) noteStep(job version.Size, stepBytes int64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	p := &m.peaks
	p.jobBytes, p.jobTables, p.stepBytes = max(p.jobBytes, job.Bytes), max(p.jobTables, job.Tables), max(p.stepBytes, stepBytes)
}

func (m *model) noteFault(err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.fault == nil {
		m.fault = err
	}
}

// check returns an error unless the version holds every write, and a get would find the newest of each key first.
func (m *model) check(v *version.Version) error {
	var above []piece
	for _, run := range v.Runs {
		pieces := m.read(slices.Collect(run.Tables(0, run.Len())), entry.Range{})
		union, err := overlay(above, pieces)
		if err != nil {
			return fmt.Errorf("level %d: %w", run.Level, err)
		}
		above = union
	}
	if want := []piece{{0, m.keys, 0, v.Flushed}}; !slices.Equal(above, want) {
		return fmt.Errorf("the tables hold %+v, and not %+v", above, want)
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.fault
}

func (m *model) forgetDiskPeak() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.peaks.diskBytes = m.diskBytes
}
