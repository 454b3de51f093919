package compaction_test

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tamisdb/tamis/compaction"
	"github.com/tamisdb/tamis/internal/testkit"
)

const (
	keySpace  = 6000
	tableKeys = 16 // each takes one byte
	flushes   = 300
)

type write struct {
	key, seq int
	deleted  bool
}

// store carries plans out on tables that are lists of writes.
type store struct {
	t        *testing.T
	limits   compaction.Limits
	levels   levels
	contents [][]write // by table ID
	newest   [keySpace]write
	seq      int
	peakBits float64 // the highest average over all keys
}

func (s *store) newTable(writes []write, bitsPerKey float64) compaction.Table {
	key := func(w write) []byte { return binary.BigEndian.AppendUint32(nil, uint32(w.key)) }
	t := compaction.Table{
		ID: uint64(len(s.contents)), Smallest: key(writes[0]), Largest: key(writes[len(writes)-1]),
		Bytes: int64(len(writes)), Keys: uint64(len(writes)), BitsPerKey: bitsPerKey,
	}
	for _, w := range writes {
		if w.deleted {
			t.DeadBytes += 2
		}
	}
	s.contents = append(s.contents, writes)
	return t
}

func merged(writes []write, bottom bool) []write {
	slices.SortFunc(writes, func(a, b write) int { return cmp.Or(a.key-b.key, b.seq-a.seq) })
	writes = slices.CompactFunc(writes, func(a, b write) bool { return a.key == b.key })
	return slices.DeleteFunc(writes, func(w write) bool { return bottom && w.deleted })
}

func (s *store) insert(level int, t compaction.Table) {
	at := 0
	if level > 0 {
		at, _ = slices.BinarySearchFunc(s.levels[level], t, func(a, b compaction.Table) int { return bytes.Compare(a.Smallest, b.Smallest) })
	}
	s.levels[level] = slices.Insert(s.levels[level], at, t)
}

func (s *store) flush(writes []write) {
	for i := range writes {
		s.seq++
		writes[i].seq = s.seq
		s.newest[writes[i].key] = writes[i]
	}
	writes = merged(writes, false)
	p := compaction.PlaceFlush(&s.levels, s.newTable(writes, 0), s.limits)
	if writes = merged(writes, p.Bottom); len(writes) > 0 {
		s.insert(p.Target, s.newTable(writes, p.BitsPerKey))
	}
	s.check()
}

func (s *store) carryOut(p compaction.Plan) {
	inputs := slices.Concat(p.Inputs[:]...)
	require.NotEmpty(s.t, inputs)
	var writes []write
	for level := range s.levels {
		n := len(p.Inputs[level])
		if n == 0 {
			continue
		}
		first := slices.IndexFunc(s.levels[level], func(t compaction.Table) bool { return t.ID == p.Inputs[level][0].ID })
		require.True(s.t, slices.EqualFunc(s.levels[level][first:first+n], p.Inputs[level], func(a, b compaction.Table) bool { return a.ID == b.ID }),
			"a level's inputs are neighbours")
		s.levels[level] = slices.Concat(s.levels[level][:first], s.levels[level][first+n:])
	}
	if p.Move {
		require.Len(s.t, inputs, 1)
		s.insert(p.Target, inputs[0])
	} else {
		for _, t := range inputs {
			writes = append(writes, s.contents[t.ID]...)
		}
	}
	for part := range slices.Chunk(merged(writes, p.Bottom), tableKeys) {
		t := s.newTable(part, p.BitsPerKey)
		t.Requested = p.Target < last && slices.ContainsFunc(inputs, func(t compaction.Table) bool { return t.Requested })
		s.insert(p.Target, t)
	}
	s.check()
}

// check looks at the tables in the order that a lookup does.
func (s *store) check() {
	var above [keySpace]int // the number of each key's last version met
	var keys, bits float64
	for level, tables := range s.levels {
		for i, t := range tables {
			if level > 0 && i > 0 && bytes.Compare(tables[i-1].Largest, t.Smallest) >= 0 {
				s.t.Fatalf("tables overlap in level %d", level)
			}
			for _, w := range s.contents[t.ID] {
				if above[w.key] == 0 && w != s.newest[w.key] || above[w.key] != 0 && above[w.key] <= w.seq {
					s.t.Fatalf("level %d has %+v out of place; the newest is %+v", level, w, s.newest[w.key])
				}
				above[w.key] = w.seq
			}
			keys, bits = keys+float64(t.Keys), bits+float64(t.Keys)*t.BitsPerKey
		}
	}
	for key, w := range &s.newest {
		if w.seq != 0 && !w.deleted && above[key] == 0 {
			s.t.Fatalf("%+v is lost", w)
		}
	}
	s.peakBits = max(s.peakBits, bits/max(keys, 1))
}

// settle carries out plans until there is none.
func (s *store) settle(pick func(*levels, compaction.Limits) (compaction.Plan, bool)) {
	for range 2000 {
		p, due := pick(&s.levels, s.limits)
		if !due {
			return
		}
		s.carryOut(p)
	}
	s.t.Fatal("compaction does not end")
}

// workloads give the nth write.
var workloads = map[string]func(r *rand.Rand, n int) write{
	"random":     func(r *rand.Rand, _ int) write { return write{key: r.IntN(keySpace)} },
	"ascending":  func(_ *rand.Rand, n int) write { return write{key: n % keySpace} },
	"overwrites": func(r *rand.Rand, _ int) write { return write{key: r.IntN(1 + r.IntN(300))} },
	"clusters": func(r *rand.Rand, n int) write {
		return write{key: (n/40*977 + r.IntN(60)) % keySpace, deleted: r.IntN(5) == 0}
	},
	"fill, then delete": func(_ *rand.Rand, n int) write {
		const keys = 2800
		return write{key: n * 1009 % keys, deleted: n >= keys}
	},
}

func simulate(t *testing.T, seed int, workload func(*rand.Rand, int) write) *store {
	r := testkit.Rand(seed)
	s := &store{t: t, limits: compaction.Limits{TableBytes: tableKeys, Level0Tables: 2 + 2*seed, Level0Urgent: 12, BitsPerKey: 10, Tuned: true}}
	for range flushes {
		writes := make([]write, 1+r.IntN(2*tableKeys))
		for i := range writes {
			writes[i] = workload(r, s.seq+i)
		}
		s.flush(writes)
		if s.limits.Quiet = r.IntN(20) == 0; s.limits.Quiet {
			s.settle(compaction.Pick)
			require.Zero(t, compaction.PendingBytes(&s.levels, s.limits))
		} else if p, due := compaction.Pick(&s.levels, s.limits); due && r.IntN(3) > 0 { // it lags behind
			s.carryOut(p)
		}
	}
	return s
}

func TestPlansKeepOrderAgesAndTheFilterBudget(t *testing.T) {
	for name, workload := range workloads {
		for seed := range 2 {
			t.Run(fmt.Sprint(name, "/", seed), func(t *testing.T) {
				s := simulate(t, seed, workload)
				for _, tables := range s.levels {
					for i := range tables {
						tables[i].Requested = true
					}
				}
				s.settle(compaction.PickRequested)
				require.Empty(t, slices.Concat(s.levels[:last]...))
				require.LessOrEqual(t, s.peakBits, 1.05*s.limits.BitsPerKey)
			})
		}
	}
}
