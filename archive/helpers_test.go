package archive_test

import (
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tamisdb/tamis"
	"github.com/tamisdb/tamis/archive"
	"github.com/tamisdb/tamis/vfs"
)

const muchHistory = 1 << 30

// memory is a Storage whose calls can be failed or held.
type memory struct {
	mu      sync.Mutex
	objects map[string][]byte
	gets    int
	hook    func(ctx context.Context, call, name string) error
}

func newMemory() *memory { return &memory{objects: map[string][]byte{}} }

func (m *memory) setHook(hook func(ctx context.Context, call, name string) error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.hook = hook
}

// call runs do under the lock, between the hook's calls for it and for "after" it.
func (m *memory) call(ctx context.Context, call, name string, do func() error) error {
	m.mu.Lock()
	hook := m.hook
	m.mu.Unlock()
	if hook == nil {
		hook = func(ctx context.Context, _, _ string) error { return ctx.Err() }
	}
	if err := hook(ctx, call, name); err != nil {
		return err
	}
	m.mu.Lock()
	err := do()
	m.mu.Unlock()
	if err != nil {
		return err
	}
	return hook(ctx, "after "+call, name)
}

func (m *memory) Put(ctx context.Context, name string, r io.Reader) error {
	return m.call(ctx, "put", name, func() error {
		data, err := io.ReadAll(r)
		if old, taken := m.objects[name]; taken && !bytes.Equal(old, data) {
			panic(name + " is used again for other bytes")
		}
		m.objects[name] = data
		return err
	})
}

func (m *memory) Get(ctx context.Context, name string) (r io.ReadCloser, err error) {
	err = m.call(ctx, "get", name, func() error {
		m.gets++
		data, found := m.objects[name]
		if !found {
			return fs.ErrNotExist
		}
		r = io.NopCloser(bytes.NewReader(data))
		return nil
	})
	return r, err
}

func (m *memory) List(ctx context.Context) (names []string, err error) {
	err = m.call(ctx, "list", "", func() error {
		names = slices.Collect(maps.Keys(m.objects))
		return nil
	})
	return names, err
}

func (m *memory) Delete(ctx context.Context, name string) error {
	return m.call(ctx, "delete", name, func() error {
		delete(m.objects, name)
		return nil
	})
}

func (m *memory) clone() *memory {
	m.mu.Lock()
	defer m.mu.Unlock()
	return &memory{objects: maps.Clone(m.objects)}
}

func (m *memory) names() []string { return slices.Sorted(maps.Keys(m.clone().objects)) }

func (m *memory) bytes() (total int64) {
	for _, data := range m.clone().objects {
		total += int64(len(data))
	}
	return total
}

// open opens "store" until the test ends, in a new memory unless opts has a file system.
func open(t *testing.T, opts tamis.Options) *tamis.DB {
	t.Helper()
	if opts.FS == nil {
		opts.FS = vfs.NewMem()
	}
	db, err := tamis.Open("store", &opts)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, db.Close()) })
	return db
}

func key(n int) []byte { return fmt.Appendf(nil, "%06d", n) }

func noise(seed, size int) []byte {
	value, source := make([]byte, 0, size+8), rand.NewPCG(uint64(seed), 1)
	for len(value) < size {
		value = binary.LittleEndian.AppendUint64(value, source.Uint64())
	}
	return value[:size]
}

// put writes the keys from first on, with values that follow from seed.
func put(t *testing.T, db *tamis.DB, first, count, seed, valueBytes int) {
	t.Helper()
	var b tamis.Batch
	for i := first; i < first+count; i++ {
		b.Put(key(i), noise(seed<<20+i, valueBytes))
	}
	require.NoError(t, db.Apply(&b, tamis.Written))
}

type contents map[string]string

func contentsOf(t *testing.T, db *tamis.DB) contents {
	t.Helper()
	found, it := contents{}, db.Iter(tamis.Range{})
	for key, value := range it.All() {
		found[string(key)] = string(value) + it.Expiry().String()
	}
	require.NoError(t, it.Close())
	return found
}

func save(t *testing.T, db *tamis.DB, to archive.Storage) archive.Point {
	t.Helper()
	point, err := archive.Save(t.Context(), db, to)
	require.NoError(t, err)
	return point
}

func pointsOf(t *testing.T, from archive.Storage) []archive.Point {
	t.Helper()
	points, err := archive.Points(t.Context(), from)
	require.NoError(t, err)
	return points
}

// restore uses so little memory that the changes are sorted in files.
func restore(t *testing.T, from archive.Storage, at time.Time) (*tamis.DB, error) {
	opts := tamis.Options{FS: vfs.NewMem(), MemoryBytes: 64 << 10, KeepChangesBytes: muchHistory}
	if err := archive.Restore(t.Context(), from, at, "store", &opts); err != nil {
		_, statErr := opts.FS.Stat("store")
		require.ErrorIs(t, statErr, fs.ErrNotExist, "a failed restore leaves something")
		return nil, err
	}
	return open(t, opts), nil
}

func requireRestores(t *testing.T, from archive.Storage, at time.Time, want contents) *tamis.DB {
	t.Helper()
	db, err := restore(t, from, at)
	require.NoError(t, err)
	require.True(t, maps.Equal(want, contentsOf(t, db)), "the store as of %v is wrong", at)
	return db
}

var latest time.Time
