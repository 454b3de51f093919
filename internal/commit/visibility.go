package commit

import (
	"sync/atomic"

	"github.com/tamisdb/tamis/internal/tombstone"
)

// A position is the end of a write: its last number, and its layer's range deletes by then.
type position struct {
	seq     uint64
	deletes tombstone.Set
}

// visibility shows writes to readers in order, each once the log has done for it
// what it asked. The log writer's lock guards it.
type visibility struct {
	host      Host
	published *atomic.Uint64 // what readers load

	added       position // of the last write
	shown       position
	lastWaiting uint64 // the last write that had to wait for the log
}

// add notes the next write. A Buffered one is shown at once, unless an earlier write still waits.
func (v *visibility) add(end position, d Durability) {
	v.added = end
	if d != Buffered {
		v.lastWaiting = end.seq
	} else if v.lastWaiting <= v.shown.seq {
		v.show(end)
	}
}

// logged notes that all writes up to end are as durable as they asked.
func (v *visibility) logged(end position) {
	if v.lastWaiting <= end.seq { // what came later is only Buffered
		end = v.added
	}
	v.show(end)
}

func (v *visibility) show(end position) {
	if end.seq <= v.shown.seq {
		return
	}
	if end.deletes != v.shown.deletes {
		v.host.ShowDeletes(end.deletes, end.seq)
	}
	v.shown = end
	v.published.Store(end.seq)
}

// startLayer goes on with an empty layer that follows seq. All before it is shown.
func (v *visibility) startLayer(seq uint64) {
	v.added, v.shown = position{seq: seq}, position{seq: seq}
}
