package archiver

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/tamisdb/tamis/internal/admin"
	"github.com/tamisdb/tamis/internal/engine"
	"github.com/tamisdb/tamis/internal/errs"
	"github.com/tamisdb/tamis/internal/seal"
)

// Restore makes a store from the last point at or before a time, and returns that point.
func Restore(ctx context.Context, from Storage, at time.Time, c *engine.Config) (Point, error) {
	o := objects{from}
	x, err := o.index(ctx)
	if err != nil {
		return Point{}, err
	}
	chosen, err := x.choose(at)
	if err != nil {
		return Point{}, err
	}
	chain, err := x.chain(chosen)
	if err != nil {
		return Point{}, err
	}
	d, readers := o.download(ctx, slices.Concat(chain[1:], chain[:1]))
	defer d.Close()
	changes, base := readers[:len(readers)-1], readers[len(readers)-1]
	return chosen.point(), admin.RestorePoint(ctx, c, x.latest().store, changes, base)
}

// Check reads every point, and returns them. It goes on past damage, and stops at any other error.
func Check(ctx context.Context, from Storage, keys *seal.Ring) (points []Point, err error) {
	o := objects{from}
	x, err := o.index(ctx)
	if err != nil {
		return nil, err
	}
	if len(x.points) == 0 {
		return nil, errNoPoints
	}
	var damage []error
	var streams []*stream
	for i, p := range x.points {
		s := p.stream()
		// A base needs no earlier point, but may show that one is lost.
		expected := s.kind == changesKind || i > 0 && s.previous.compare(streams[i-1].id) > 0
		if expected && x.byID[s.previous] == nil {
			damage = append(damage, missingBefore(s))
		}
		streams, points = append(streams, s), append(points, s.point())
	}
	d, readers := o.download(ctx, streams)
	defer d.Close()
	labels := map[pointID]admin.Label{}
	for i, r := range readers {
		label, err := r.Verify(ctx, keys)
		if err == nil {
			labels[streams[i].id] = label
		}
		if earlier, known := labels[streams[i].previous]; err == nil && known && !r.Base {
			err = label.RequireAfter(earlier, r.Name)
		}
		if err != nil && !errors.Is(err, errs.ErrCorrupt) {
			return nil, err
		}
		damage = append(damage, err)
		r.Reader.(*partReader).skip()
	}
	return points, errors.Join(damage...)
}
