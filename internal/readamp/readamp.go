// Package readamp measures read amplification: what one lookup costs in filter
// checks, blocks and file reads. It counts reads at the file system, and checks
// the store's own Stats against that count.
//
// It uses a store as any program does, and prints nothing.
package readamp

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"math/rand/v2"

	"github.com/tamisdb/tamis"
)

const (
	// stride is how many keys pass between two reports of progress.
	stride = 64

	// A pass has usualLookups, or fewer if those would read more than passBytes of values.
	usualLookups = 200_000
	minLookups   = 100
	passBytes    = 256 << 20

	maxCacheBytes = 256 << 20 // of TightMemory
)

// Progress hears how far a stage has come. It may be nil.
type Progress func(stage string, done, total int64)

func (p Progress) report(stage string, done, total int64) {
	if p != nil && done%stride == 0 {
		p(stage, done, total)
	}
}

// A Store is a store on disk, with keys to look up in it. Nothing here changes it.
type Store struct {
	Keys      int64       // live ones
	DataBytes int64       // of those and their values
	Stats     tamis.Stats // as it was found

	dir  string
	keys *tamis.Keyring
	// sample has a key for each lookup of the warm-up and of the measurement.
	sample [][]byte
}

// Survey scans the store in dir, and draws the keys for passes of that many
// lookups. With 0, it chooses a number that suits the size of the values.
func Survey(ctx context.Context, dir string, keys *tamis.Keyring, lookups int, progress Progress) (*Store, error) {
	db, err := tamis.Open(dir, &tamis.Options{ReadOnly: true, MemoryBytes: 16 << 20, Keyring: keys})
	if err != nil {
		return nil, err
	}
	defer db.Close()
	s := &Store{Stats: db.Stats(), dir: dir, keys: keys}
	var entries int64
	for _, level := range s.Stats.Levels {
		entries += int64(level.Keys)
	}

	// A reservoir: each key seen so far is in the sample with the same chance.
	random, wanted := rand.New(rand.NewPCG(2, 0)), 2*cmp.Or(lookups, usualLookups)
	it := db.Keys(tamis.Range{})
	for ; it.Next() && ctx.Err() == nil; s.Keys++ {
		if len(s.sample) < wanted {
			s.sample = append(s.sample, bytes.Clone(it.Key()))
		} else if i := random.Int64N(s.Keys + 1); i < int64(wanted) {
			s.sample[i] = append(s.sample[i][:0], it.Key()...)
		}
		s.DataBytes += int64(len(it.Key()) + it.ValueLen())
		progress.report("Choosing keys", s.Keys, max(entries, s.Keys))
	}
	if err := errors.Join(it.Close(), context.Cause(ctx)); err != nil {
		return nil, err
	}
	if s.Keys == 0 {
		return nil, errors.New("the store has no keys to look up")
	}
	for len(s.sample) < wanted {
		s.sample = append(s.sample, s.sample[random.Int64N(s.Keys)])
	}
	random.Shuffle(wanted, func(i, j int) { s.sample[i], s.sample[j] = s.sample[j], s.sample[i] })
	if lookups == 0 {
		entryBytes := s.DataBytes/s.Keys + 1
		s.sample = s.sample[:2*min(max(passBytes/entryBytes, minLookups), usualLookups)]
	}
	return s, nil
}

// appendAbsent extends a present key to one that sorts just after it, so that
// tables' bounds reject it no more often than they do a real key.
func appendAbsent(key []byte, random *rand.Rand) []byte {
	return binary.BigEndian.AppendUint64(append(key, 0), random.Uint64())
}

// Runs returns how many sorted runs a lookup may have to ask: each table of
// level 0, and each other level that is in use.
func (s *Store) Runs() int {
	runs := s.Stats.Levels[0].Tables
	for _, level := range s.Stats.Levels[1:] {
		runs += min(level.Tables, 1)
	}
	return runs
}

// TightMemory returns a budget that holds the filters and indexes, but little
// of the data, as that of a large store does.
func (s *Store) TightMemory() int64 {
	return max(min(s.DataBytes/10, maxCacheBytes), 3*s.Stats.Filter.Bytes, MinMemoryBytes)
}
