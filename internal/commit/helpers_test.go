package commit

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/require"

	"github.com/tamisdb/tamis/internal/batch"
	"github.com/tamisdb/tamis/internal/errs"
	"github.com/tamisdb/tamis/internal/faultfs"
	"github.com/tamisdb/tamis/internal/tombstone"
	"github.com/tamisdb/tamis/vfs"
	"github.com/tamisdb/tamis/wal"
)

const roomyLayer = 1 << 30

var errDisk = errors.New("the disk failed")

// A fakeHost is a store that only keeps logs, named 1, 2 and so on. It notes what
// happens as events, such as "sync 1" or "pause", and can hold or fail any of them.
type fakeHost struct {
	fs         vfs.FS
	layerBytes int64
	mustPause  bool

	mu      sync.Mutex
	events  []string
	held    map[string]chan struct{}
	failing map[string]bool
	lastID  uint64
	charges [][2]int64 // size and step
}

func newHost(layerBytes int64) *fakeHost {
	h := &fakeHost{layerBytes: layerBytes, held: map[string]chan struct{}{}, failing: map[string]bool{}}
	verbs := map[faultfs.Kind]string{faultfs.Write: "write", faultfs.Sync: "sync"}
	h.fs = faultfs.Wrap(vfs.NewMem(), func(op faultfs.Op) error {
		if verbs[op.Kind] == "" {
			return nil
		}
		return h.happen(verbs[op.Kind] + " " + op.Name)
	})
	return h
}

func (h *fakeHost) happen(event string) error {
	h.mu.Lock()
	h.events = append(h.events, event)
	held := h.held[event]
	h.mu.Unlock()
	if held != nil {
		<-held
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.failing[event] {
		return errDisk
	}
	return nil
}

// hold makes an event wait. Its release returns once all that can go on has done so.
func (h *fakeHost) hold(event string) (release func()) {
	h.mu.Lock()
	defer h.mu.Unlock()
	held := make(chan struct{})
	h.held[event] = held
	return func() {
		close(held)
		synctest.Wait()
	}
}

func (h *fakeHost) fail(event string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.failing[event] = true
}

// takeEvents returns the events since the last call.
func (h *fakeHost) takeEvents() []string {
	h.mu.Lock()
	defer h.mu.Unlock()
	events := h.events
	h.events = nil
	return events
}

func (h *fakeHost) count(event string) int {
	h.mu.Lock()
	defer h.mu.Unlock()
	return len(slices.DeleteFunc(slices.Clone(h.events), func(other string) bool { return other != event }))
}

func (h *fakeHost) createLog() (*Log, error) {
	h.lastID++
	w, err := wal.Create(h.fs, fmt.Sprint(h.lastID), wal.Header{Salt: 1}, wal.Options{})
	return &Log{Writer: w, ID: h.lastID}, err
}

func (h *fakeHost) Charge(size, step int64) (bool, int64) {
	h.charges = append(h.charges, [2]int64{size, step})
	return h.mustPause, h.layerBytes
}

func (h *fakeHost) Rotate(_, _ Layer, _ *Log) (*Log, error) {
	if err := h.happen("rotate"); err != nil {
		return nil, err
	}
	return h.createLog()
}

func (h *fakeHost) Pause()                            { _ = h.happen("pause") }
func (h *fakeHost) AwaitRoom(context.Context) error   { return h.happen("room") }
func (h *fakeHost) ShowDeletes(tombstone.Set, uint64) { _ = h.happen("deletes") }
func (h *fakeHost) SyncDir() error                    { return h.happen("sync directory") }
func (h *fakeHost) CheckFiles() error                 { return h.happen("check") }
func (h *fakeHost) Failed(error)                      { _ = h.happen("failed") }
func (h *fakeHost) Written()                          { _ = h.happen("written") }

// newLog creates a log, and forgets the events so far.
func (h *fakeHost) newLog(t *testing.T) *Log {
	log, err := h.createLog()
	require.NoError(t, err)
	h.takeEvents()
	return log
}

func startPipeline(t *testing.T, h *fakeHost) *Pipeline {
	p := New(h, h.layerBytes, 0, 0, errs.ErrReadOnly)
	p.Start(NewLayer(0), h.newLog(t))
	return p
}

func put(key string, valueBytes int, d Durability) *Write {
	return &Write{Op: batch.Op{Key: []byte(key), Value: make([]byte, valueBytes)}, Durability: d}
}

// spawn runs a call until it is blocked or done. The channel gets its result.
func spawn(call func() error) <-chan error {
	result := make(chan error, 1)
	go func() { result <- call() }()
	synctest.Wait()
	return result
}

func spawnCommit(p *Pipeline, w *Write) <-chan error {
	return spawn(func() error { return p.Commit(w) })
}

// onFakeClock runs a subtest in which time passes only while all goroutines wait.
func onFakeClock(t *testing.T, name string, test func(*testing.T)) {
	t.Run(name, func(t *testing.T) { synctest.Test(t, test) })
}
