package feed

import (
	"math"
	"slices"
	"sync"

	"github.com/tamisdb/tamis/internal/manifest"
)

// A Keeper knows which logs a writer has, live or flushed, and keeps those that someone in its process holds.
// It is safe for concurrent use.
type Keeper struct {
	mu      sync.Mutex
	logs    []manifest.KeptLog // never changed in place; a live one has no Bytes
	flushed uint64             // the last write in a flushed log
	holds   map[*Hold]bool
}

// NewKeeper starts with the logs of a manifest whose last flushed write has that number.
func NewKeeper(logs []manifest.KeptLog, flushed uint64) *Keeper {
	return &Keeper{logs: logs, flushed: flushed}
}

// Logs returns them, oldest first.
func (k *Keeper) Logs() []manifest.KeptLog {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.logs
}

// Begin adds a log for the writes from first on. It takes the place of one that has none.
func (k *Keeper) Begin(id, first uint64) {
	k.mu.Lock()
	defer k.mu.Unlock()
	logs := k.logs
	if n := len(logs); n > 0 && logs[n-1].First == first {
		logs = slices.Clip(logs[:n-1])
	}
	k.logs = append(slices.Clip(logs), manifest.KeptLog{ID: id, First: first})
}

// End says that a log is being flushed, with the writes up to last.
func (k *Keeper) End(log manifest.KeptLog, last uint64) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.flushed = last
	if i := k.index(log.ID); i >= 0 {
		k.logs = slices.Clone(k.logs)
		k.logs[i] = log
	}
}

func (k *Keeper) index(id uint64) int {
	return slices.IndexFunc(k.logs, func(l manifest.KeptLog) bool { return l.ID == id })
}

// Release reports whether nobody holds a flushed log, and if so forgets it, and all before it.
func (k *Keeper) Release(id uint64) bool {
	k.mu.Lock()
	defer k.mu.Unlock()
	i := k.index(id)
	if i < 0 {
		return true
	}
	later, last := k.logs[i+1:], k.flushed
	if len(later) > 0 {
		last = later[0].First - 1
	}
	if last < k.logs[i].First { // it has no write, and must not take the others with it
		k.logs = slices.Concat(k.logs[:i], later)
		return true
	}
	var laterBytes int64
	for _, l := range later {
		laterBytes += l.Weight()
	}
	for h := range k.holds {
		reachable := h.seq+1 >= k.logs[0].First
		if reachable && h.seq < last && laterBytes <= h.limitBytes {
			return false
		}
	}
	k.logs = later
	return true
}

// Oldest returns the earliest write that a listener can resume after.
func (k *Keeper) Oldest() uint64 {
	k.mu.Lock()
	defer k.mu.Unlock()
	if len(k.logs) == 0 {
		return k.flushed
	}
	return k.logs[0].First - 1
}

// Unlimited is the limit of a Hold that never lapses.
const Unlimited = math.MaxInt64

// A Hold keeps the logs with the writes after some number, until those that follow the first outgrow its limit.
type Hold struct {
	keeper     *Keeper
	seq        uint64
	limitBytes int64
}

// Hold starts one. Close it afterwards.
func (k *Keeper) Hold(seq uint64, limitBytes int64) *Hold {
	k.mu.Lock()
	defer k.mu.Unlock()
	h := &Hold{k, seq, limitBytes}
	if k.holds == nil {
		k.holds = map[*Hold]bool{}
	}
	k.holds[h] = true
	return h
}

// Move lets go of the writes up to seq.
func (h *Hold) Move(seq uint64) {
	h.keeper.mu.Lock()
	defer h.keeper.mu.Unlock()
	h.seq = seq
}

// Close lets go of all. A nil Hold is closed.
func (h *Hold) Close() {
	if h == nil {
		return
	}
	h.keeper.mu.Lock()
	defer h.keeper.mu.Unlock()
	delete(h.keeper.holds, h)
}
