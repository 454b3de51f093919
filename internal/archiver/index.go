package archiver

import (
	"context"
	"fmt"
	"io/fs"
	"slices"
	"sort"
	"strings"
	"time"

	"github.com/tamisdb/tamis/internal/errs"
)

// A point has a base, or changes, or both. A base makes the changes needless.
type point struct{ base, changes *stream }

// stream returns the one that a restore reads.
func (p *point) stream() *stream {
	if p.base != nil {
		return p.base
	}
	return p.changes
}

// Point is as in package archive.
type Point struct {
	Time  time.Time
	Bytes int64
	Full  bool
}

func (s *stream) point() Point { return Point{s.id.Time(), s.bytes, s.kind == baseKind} }

// An index is what a listing says of an archive.
type index struct {
	names  map[string]bool
	byID   map[pointID]*point
	points []*point // oldest first
}

func (o objects) index(ctx context.Context) (*index, error) {
	names, err := o.list(ctx)
	if err != nil {
		return nil, err
	}
	x := &index{names: map[string]bool{}, byID: map[pointID]*point{}}
	for _, name := range names {
		if strings.HasPrefix(name, laterFormatPrefix) {
			return nil, errs.Unknown("the archive", name)
		}
		x.names[name] = true
		if s, ok := parseName(name); ok && s.parts > 0 {
			x.add(&s)
		}
	}
	slices.SortFunc(x.points, func(a, b *point) int { return a.stream().id.compare(b.stream().id) })
	return x, nil
}

func (x *index) add(s *stream) {
	p := x.byID[s.id]
	if p == nil {
		p = new(point)
		x.byID[s.id], x.points = p, append(x.points, p)
	}
	if s.kind == baseKind {
		p.base = s
	} else {
		p.changes = s
	}
}

// Points lists an archive, oldest first.
func Points(ctx context.Context, from Storage) ([]Point, error) {
	x, err := objects{from}.index(ctx)
	if err != nil {
		return nil, err
	}
	points := make([]Point, len(x.points))
	for i, p := range x.points {
		points[i] = p.stream().point()
	}
	return points, nil
}

// latest returns the stream of the last point, or nil.
func (x *index) latest() *stream {
	if len(x.points) == 0 {
		return nil
	}
	return x.points[len(x.points)-1].stream()
}

// countUpTo returns how many points are at or before a time.
func (x *index) countUpTo(at time.Time) int {
	return sort.Search(len(x.points), func(i int) bool { return x.points[i].stream().id.Time().After(at) })
}

var errNoPoints = fmt.Errorf("tamis: the archive has no points: %w", fs.ErrNotExist)

// choose returns the last point at or before a time, or the latest for the zero time.
func (x *index) choose(at time.Time) (*stream, error) {
	switch {
	case len(x.points) == 0:
		return nil, errNoPoints
	case at.IsZero():
		return x.latest(), nil
	}
	n := x.countUpTo(at)
	if n == 0 {
		first := x.points[0].stream().id.Time()
		return nil, fmt.Errorf("tamis: the archive starts at %s, and has no point at or before %s: %w",
			first.Format(time.RFC3339Nano), at.UTC().Format(time.RFC3339Nano), fs.ErrNotExist)
	}
	chosen := x.points[n-1].stream()
	if n < len(x.points) && at.After(chosen.id.Time()) { // the right point may be one that is lost
		next := x.points[n].stream()
		if next.previous.compare(chosen.id) > 0 {
			return nil, missingBefore(next)
		}
	}
	return chosen, nil
}

// chain returns the streams that lead to a point: a base, and then changes. All their objects were listed.
func (x *index) chain(last *stream) ([]*stream, error) {
	var chain []*stream
	for s := last; ; s = x.byID[s.previous].stream() {
		if err := x.requireParts(s); err != nil {
			return nil, err
		}
		chain = append(chain, s)
		if s.kind == baseKind {
			slices.Reverse(chain)
			return chain, nil
		}
		if x.byID[s.previous] == nil {
			return nil, missingBefore(s)
		}
	}
}

func (x *index) restores(id pointID) bool {
	p := x.byID[id]
	if p == nil {
		return false
	}
	_, err := x.chain(p.stream())
	return err == nil
}

func (x *index) requireParts(s *stream) error {
	for part := 1; part < s.parts; part++ {
		if !x.names[s.name(part)] {
			return missing(s.name(part))
		}
	}
	return nil
}

func missing(name string) error {
	return fmt.Errorf("%w: the archive's object %s is missing", errs.ErrCorrupt, name)
}

// missingBefore knows only how the name starts.
func missingBefore(s *stream) error {
	return fmt.Errorf("%w: the archive's object %s_* is missing, which comes before %s", errs.ErrCorrupt, s.previous, s)
}
