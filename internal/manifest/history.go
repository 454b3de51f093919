package manifest

import (
	"errors"
	"math/rand/v2"
	"slices"
	"sort"

	"github.com/tamisdb/tamis/internal/codec"
	"github.com/tamisdb/tamis/internal/seal"
)

// An Epoch is a stretch of sequence numbers that one writer gave out, from its Open or its resuming on.
// After a crash or a failure numbers are given out again, and only the epoch tells such writes apart.
type Epoch struct {
	ID    uint64 // random, or EmptyEpoch
	First uint64 // it lasts until the next one's
}

const (
	// EmptyEpoch is the first epoch of a store that began empty. It has only the number 0.
	EmptyEpoch uint64 = 0
	// NoEpoch stands for one that is not recorded.
	NoEpoch uint64 = 1
)

// NewEpochID draws one.
func NewEpochID() uint64 { return rand.Uint64() | 1<<63 }

// Epochs is oldest first. A list is never changed in place.
type Epochs []Epoch

// after returns the index of the first epoch that starts after seq.
func (es Epochs) after(seq uint64) int {
	return sort.Search(len(es), func(i int) bool { return es[i].First > seq })
}

// Of returns the epoch in which seq was given out, or NoEpoch.
func (es Epochs) Of(seq uint64) uint64 {
	i := es.after(seq)
	if i == 0 {
		return NoEpoch
	}
	return es[i-1].ID
}

// Next returns the list with a new epoch for the writes after last. It leaves out
// an epoch that has no write, and those that end before oldest.
func (es Epochs) Next(oldest, last uint64) Epochs {
	kept := es[max(es.after(oldest)-1, 0):es.after(last)]
	if len(kept) == 0 {
		kept = Epochs{{ID: NewEpochID()}}
	}
	return append(slices.Clip(kept), Epoch{ID: NewEpochID(), First: last + 1})
}

// A KeptLog is a log that has been flushed, and that stays for the change feed. Its writes end
// where the next one's start, or the last one's at the manifest's Seq. The file may have more.
type KeptLog struct {
	ID    uint64
	First uint64 // the number of its first write
	Bytes int64
	// Sound says that all its writes were synced in it. Otherwise it has failed or was recovered, and may lack the last ones.
	Sound bool
	Key   seal.KeyID
}

// History is what the change feed can go back to.
type History struct {
	Epochs Epochs
	Logs   []KeptLog // oldest first; never changed in place
}

// leastLogBytes is what the smallest file takes on a disk.
const leastLogBytes = 4 << 10

// Weight returns what the log counts for against a limit.
func (l KeptLog) Weight() int64 { return max(l.Bytes, leastLogBytes) }

// maxKeptLogs bounds the directory, which followers list at each look.
const maxKeptLogs = 10_000

// Newest returns the fewest of the last logs that come to that many bytes, or as many as may be kept.
func Newest(logs []KeptLog, bytes int64) []KeptLog {
	first := len(logs)
	for first > max(len(logs)-maxKeptLogs, 0) && bytes > 0 {
		first--
		bytes -= logs[first].Weight()
	}
	return logs[first:]
}

// Keeps reports whether the log with that number is among the kept ones.
func (h *History) Keeps(id uint64) bool {
	i := sort.Search(len(h.Logs), func(i int) bool { return h.Logs[i].ID >= id })
	return i < len(h.Logs) && h.Logs[i].ID == id
}

// Since returns what an Edit has to say of the logs, to get from an earlier history to this one.
func (h *History) Since(earlier *History) (added []KeptLog, dropped uint64) {
	stay := earlier.Logs
	for len(stay) > 0 && !h.Keeps(stay[0].ID) {
		dropped, stay = stay[0].ID, stay[1:]
	}
	return h.Logs[len(stay):], dropped
}

func (h *History) validate(m *Manifest) error {
	for i, e := range h.Epochs {
		if e.ID == NoEpoch || e.First > m.Seq+1 || i > 0 && h.Epochs[i-1].First >= e.First {
			return errors.New("an epoch is out of order")
		}
	}
	var previous KeptLog
	for _, l := range h.Logs {
		live := m.Log != 0 && l.ID >= m.Log
		if l.ID <= previous.ID || l.First <= previous.First || l.ID >= m.NextID || l.First > m.Seq || live {
			return errors.New("a kept log is out of order")
		}
		previous = l
	}
	return nil
}

func (e *encoder) epochField(epoch Epoch) {
	e.uints(epoch.ID, epoch.First)
	e.endField(tagEpoch)
}

func (p *parser) epochField(value []byte) Epoch {
	d := &codec.Decoder{Rest: value}
	epoch := Epoch{ID: d.Uint(), First: d.Uint()}
	p.finish(d)
	return epoch
}

func (e *encoder) keptLogField(l KeptLog) {
	var sound uint64
	if l.Sound {
		sound = 1
	}
	e.uints(l.ID, l.First, uint64(l.Bytes), sound, uint64(l.Key))
	e.endField(tagKeptLog)
}

func (p *parser) keptLogField(value []byte) KeptLog {
	d := &codec.Decoder{Rest: value}
	l := KeptLog{ID: d.Uint(), First: d.Uint(), Bytes: int64(d.AtMost(maxFileBytes)), Sound: d.AtMost(1) == 1, Key: seal.KeyID(d.Uint())}
	p.finish(d)
	return l
}

func (e *encoder) numberField(tag codec.Tag, number uint64) {
	if number != 0 {
		e.uints(number)
		e.endField(tag)
	}
}

func (p *parser) numberField(value []byte) uint64 {
	d := &codec.Decoder{Rest: value}
	number := d.Uint()
	p.finish(d)
	return number
}
