package archiver

import (
	"context"
	"slices"
	"time"
)

// Prune deletes what no restore at or after a time needs.
func Prune(ctx context.Context, s Storage, before time.Time) error {
	o := objects{s}
	x, err := o.index(ctx)
	if err != nil {
		return err
	}
	return o.deleteAll(ctx, x.needless(before))
}

func (o objects) deleteAll(ctx context.Context, names []string) error {
	for _, name := range names {
		if err := o.delete(ctx, name); err != nil {
			return err
		}
	}
	return nil
}

// needless lists the objects from before the oldest base that is needed, parts of failed uploads included.
// Each comes before those that it needs, so that the points which an interruption leaves are whole.
func (x *index) needless(before time.Time) []string {
	first := x.countUpTo(before) - 1
	if first < 0 {
		return nil
	}
	oldest := x.oldestBase(first)
	if oldest == nil {
		return nil
	}
	var lastParts, otherParts []string
	for name := range x.names {
		s, ok := parseName(name)
		switch {
		case !ok || s.id.compare(oldest.id) > 0 || s.id == oldest.id && s.kind == baseKind:
		case s.parts > 0:
			lastParts = append(lastParts, name)
		default:
			otherParts = append(otherParts, name)
		}
	}
	slices.Sort(lastParts) // by time
	slices.Reverse(lastParts)
	return append(lastParts, otherParts...)
}

// oldestBase returns the one that the points from an index on go back to, or nil if some go back to none.
// A point whose chain is broken keeps the last whole base before it, which is the best that is left.
func (x *index) oldestBase(from int) (oldest *stream) {
	bases := map[pointID]*stream{}
	var lastBase *stream
	for i, p := range x.points {
		s := p.stream()
		base, linked := bases[s.previous]
		switch {
		case s.kind == baseKind && x.requireParts(s) == nil:
			base, lastBase = s, s
		case !linked:
			base = lastBase
		}
		bases[s.id] = base
		switch {
		case i < from:
		case base == nil:
			return nil
		case oldest == nil || base.id.compare(oldest.id) < 0:
			oldest = base
		}
	}
	return oldest
}
