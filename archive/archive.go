// Package archive backs a store up, a little at a time or continuously, and restores it to a point in time.
//
// An archive is a series of points in a [Storage]. Some are bases, which hold the whole store. The others
// hold the changes since the point before, and so cost what was written, whatever compaction has moved. A
// new base comes when the changes outweigh the last one, or when the store no longer has them. Set
// [tamis.Options.KeepChangesBytes] to more than is written between two calls of [Save], or while [Follow] is not running.
//
// An archive belongs to one store. A store that was restored from it may take that one's place, and any
// other gets [tamis.ErrInvalid]. The loss of an archive's newest objects cannot be detected: it looks as
// if they had never been saved.
package archive

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"time"

	"github.com/tamisdb/tamis"
	"github.com/tamisdb/tamis/internal/archiver"
	"github.com/tamisdb/tamis/internal/bridge"
)

// Storage is a flat set of objects, each whole or absent. It is safe for concurrent use, and
// its calls end with their contexts. Names are ASCII letters, digits and ._- and objects have at most 5 MiB.
// A call that fails or hangs is tried four times. Objects that are not an archive's are left alone.
type Storage interface {
	// Put stores all of r durably. A second try has the same name and bytes.
	Put(ctx context.Context, name string, r io.Reader) error
	// Get opens an object. The error for a missing one matches fs.ErrNotExist.
	Get(ctx context.Context, name string) (io.ReadCloser, error)
	// List returns the names of all objects, in any order.
	List(ctx context.Context) ([]string, error)
	// Delete removes an object. For a missing one it may return nil, or fs.ErrNotExist.
	Delete(ctx context.Context, name string) error
}

// Point is a state of the store that can be restored.
type Point struct {
	// Time is just after the store was in that state, in UTC, so the point has no later write. Times strictly increase, even if the clock does not.
	Time time.Time
	// Bytes is the size of the point's own objects.
	Bytes int64
	// Full says that it is a base, and needs no earlier point.
	Full bool
}

// FollowOptions configures [Follow].
type FollowOptions struct {
	// Interval is the time between points. The default is a second.
	Interval time.Duration
	// Keep is how far back the archive can be restored. Follow prunes what is older. By default it keeps all.
	Keep time.Duration
}

var root = bridge.Get[*tamis.DB, *tamis.Options]()

var (
	errNilStorage = fmt.Errorf("%w: the storage is nil", tamis.ErrInvalid)
	errNilStore   = fmt.Errorf("%w: the store or the storage is nil", tamis.ErrInvalid)
)

// Save adds a point with all writes that were acknowledged before the call, and makes those durable
// in the store too. It holds only the changes since the last point, if it can. After an error, the
// earlier points are whole. A ReadOnly store is first refreshed.
func Save(ctx context.Context, db *tamis.DB, to Storage) (Point, error) {
	if db == nil || to == nil {
		return Point{}, errNilStore
	}
	point, err := archiver.Save(ctx, root.Engine(db), to)
	return Point(point), err
}

// Follow adds a point at once, and then in each interval, unless nothing has changed. It makes new bases
// beside that. It never holds a writer back, and refreshes a ReadOnly store. A nil opts gives the defaults.
//
// When ctx ends, it takes up to two seconds for a last point, and returns the cause, joined with
// any error of that point. It returns earlier if the store is closed, if the first point
// fails, or if the storage keeps failing for a minute.
func Follow(ctx context.Context, db *tamis.DB, to Storage, opts *FollowOptions) error {
	o := cmp.Or(opts, &FollowOptions{})
	switch {
	case db == nil || to == nil:
		return errNilStore
	case o.Interval < 0 || o.Keep < 0:
		return fmt.Errorf("%w: FollowOptions.Interval is %v and Keep is %v; neither may be negative", tamis.ErrInvalid, o.Interval, o.Keep)
	}
	return archiver.Follow(ctx, root.Engine(db), to, cmp.Or(o.Interval, time.Second), o.Keep)
}

// Points lists the archive, oldest first. It reads no object.
func Points(ctx context.Context, from Storage) ([]Point, error) {
	if from == nil {
		return nil, errNilStorage
	}
	found, err := archiver.Points(ctx, from)
	var points []Point
	for _, p := range found {
		points = append(points, Point(p))
	}
	return points, err
}

// Restore makes a new store in dir from the last point at or before at, or from the latest if at is zero.
// If there is none, the error matches fs.ErrNotExist. A missing or damaged object gives ErrCorrupt with
// its name. Dir and opts are treated as by [tamis.Restore], so the store is made whole or not at all.
func Restore(ctx context.Context, from Storage, at time.Time, dir string, opts *tamis.Options) error {
	if from == nil {
		return errNilStorage
	}
	config, err := root.Config(opts, dir)
	if err != nil {
		return err
	}
	_, err = archiver.Restore(ctx, from, at, &config)
	return err
}

// Prune deletes the points that are not needed to restore before, or any later time. It keeps
// the latest point, and all back to a base. It may run beside Save and Follow.
func Prune(ctx context.Context, s Storage, before time.Time) error {
	if s == nil {
		return errNilStorage
	}
	return archiver.Prune(ctx, s, before)
}
