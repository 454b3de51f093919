package manifest

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/tamisdb/tamis/internal/codec"
)

// An Editor applies a series of edits to a snapshot. An edit takes time by its
// own size, and not by the store's: the levels are put in order only at the end.
//
// Its errors say what is impossible, and the caller adds where it read that.
type Editor struct {
	m        Manifest // but for Levels and Unknown; its Blobs has those that have left too
	tables   map[uint64]placedTable
	arrivals int
	unknown  map[codec.Tag][]byte
}

type placedTable struct {
	*Table
	level   int
	arrival int // higher for a table that was added later
}

// NewEditor starts from a snapshot, which it does not change.
func NewEditor(snapshot *Manifest) *Editor {
	e := &Editor{m: *snapshot, tables: map[uint64]placedTable{}, unknown: groupByTag(snapshot.Unknown)}
	e.m.Blobs, e.m.History.Logs = slices.Clone(snapshot.Blobs), slices.Clip(snapshot.History.Logs)
	for level, tables := range snapshot.Levels {
		for i := range slices.Backward(tables) {
			e.place(level, &tables[i])
		}
	}
	return e
}

func (e *Editor) place(level int, t *Table) {
	e.arrivals++
	e.tables[t.ID] = placedTable{Table: t, level: level, arrival: e.arrivals}
}

// Apply applies the next edit, and keeps its memory. After an error the Editor is of no more use.
func (e *Editor) Apply(edit *Edit) error {
	if edit.NextID < e.m.NextID || edit.Seq < e.m.Seq {
		return errors.New("the next file number or the sequence number goes down")
	}
	e.m.NextID, e.m.Log, e.m.Seq = edit.NextID, edit.Log, edit.Seq
	for _, removed := range edit.Removed {
		t, found := e.tables[removed.ID]
		if !found || t.level != removed.Level {
			return fmt.Errorf("table %d is removed from level %d, but is not there", removed.ID, removed.Level)
		}
		delete(e.tables, removed.ID)
	}
	for i := range edit.Added {
		added := &edit.Added[i]
		if _, found := e.tables[added.ID]; found {
			return fmt.Errorf("table %d is added, but is there already", added.ID)
		}
		e.place(added.Level, &added.Table)
	}
	e.m.Blobs = append(e.m.Blobs, edit.Blobs...)
	for _, f := range edit.Deletes {
		e.m.Deletes = e.m.Deletes.With(f)
	}
	for _, r := range edit.Retired {
		e.m.Deletes = e.m.Deletes.Without(r)
	}
	logs := append(e.m.History.Logs, edit.KeptLogs...)
	for len(logs) > 0 && logs[0].ID <= edit.DroppedLogs {
		logs = logs[1:]
	}
	e.m.History.Logs = logs
	maps.Copy(e.unknown, groupByTag(edit.Unknown))
	return nil
}

// Result returns the manifest after the edits so far, which it validates like a snapshot.
func (e *Editor) Result() (*Manifest, error) {
	m := e.m
	m.Levels = [NumLevels][]Table{}
	for _, t := range slices.SortedFunc(maps.Values(e.tables), comparePlaces) {
		m.Levels[t.level] = append(m.Levels[t.level], *t.Table)
	}
	m.Blobs = e.usedBlobs()
	m.Unknown = nil
	for _, tag := range slices.Sorted(maps.Keys(e.unknown)) {
		m.Unknown = append(m.Unknown, e.unknown[tag]...)
	}
	if err := m.validate(); err != nil {
		return nil, err
	}
	return &m, nil
}

func (e *Editor) usedBlobs() (blobs []Blob) {
	used := map[uint64]bool{}
	for _, t := range e.tables {
		for _, use := range t.Values.Uses {
			used[use.File] = true
		}
	}
	for _, b := range e.m.Blobs {
		if used[b.ID] {
			blobs = append(blobs, b)
		}
	}
	SortBlobs(blobs)
	return blobs
}

// comparePlaces orders tables as a manifest lists them.
func comparePlaces(a, b placedTable) int {
	newestFirst := cmp.Compare(b.arrival, a.arrival)
	switch {
	case a.level != b.level:
		return cmp.Compare(a.level, b.level)
	case a.level == 0:
		return newestFirst
	}
	return cmp.Or(bytes.Compare(a.Smallest, b.Smallest), newestFirst)
}

// groupByTag returns stored fields by their tags, each tag's in their order.
func groupByTag(fields []byte) map[codec.Tag][]byte {
	groups := map[codec.Tag][]byte{}
	d := codec.Decoder{Rest: fields}
	for f := range d.Fields() {
		groups[f.Tag] = append(groups[f.Tag], f.Whole...)
	}
	return groups
}
