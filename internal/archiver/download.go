package archiver

import (
	"context"
	"io"
	"sync"

	"github.com/tamisdb/tamis/internal/admin"
	"github.com/tamisdb/tamis/internal/seal"
)

// downloads is how many objects may be fetched ahead.
const downloads = 8

// A download fetches the objects of some streams ahead of their readers, which must be read in order.
type download struct {
	ctx     context.Context
	cancel  context.CancelFunc
	ahead   chan *fetched
	running sync.WaitGroup
}

type fetched struct {
	done    chan struct{}
	payload []byte
	err     error
}

// download starts one. Close it afterwards.
func (o objects) download(ctx context.Context, streams []*stream) (*download, []admin.Point) {
	d := &download{ahead: make(chan *fetched, downloads-1)}
	d.ctx, d.cancel = context.WithCancel(ctx)
	readers := make([]admin.Point, len(streams))
	for i, s := range streams {
		readers[i] = s.readBy(&partReader{next: d.next, parts: s.parts})
	}
	d.running.Go(func() { d.fetchAll(o, streams) })
	return d, readers
}

func (s *stream) readBy(r *partReader) admin.Point {
	return admin.Point{Reader: r, Name: "the archive's stream " + s.String(), Time: s.id.time, Base: s.kind == baseKind}
}

// labelOf fetches no more of a stream than it must.
func (o objects) labelOf(ctx context.Context, s *stream, keys *seal.Ring) (admin.Label, error) {
	r := &partReader{parts: s.parts}
	r.next = func() ([]byte, error) { return o.get(ctx, s.name(s.parts-r.parts)) }
	return s.readBy(r).ReadLabel(keys)
}

func (d *download) fetchAll(o objects, streams []*stream) {
	for _, s := range streams {
		for part := 1; part <= s.parts; part++ {
			f := &fetched{done: make(chan struct{})}
			select {
			case d.ahead <- f:
			case <-d.ctx.Done():
				return
			}
			d.running.Go(func() {
				defer close(f.done)
				f.payload, f.err = o.get(d.ctx, s.name(part))
			})
		}
	}
}

func (d *download) next() ([]byte, error) {
	select {
	case f := <-d.ahead:
		<-f.done
		return f.payload, f.err
	case <-d.ctx.Done():
		return nil, context.Cause(d.ctx)
	}
}

func (d *download) Close() {
	d.cancel()
	d.running.Wait()
}

// A partReader is the io.Reader of one stream.
type partReader struct {
	next  func() ([]byte, error)
	parts int // that it has not taken yet
	rest  []byte
}

func (r *partReader) Read(p []byte) (n int, err error) {
	for len(r.rest) == 0 {
		if r.parts == 0 {
			r.rest = nil
			return 0, io.EOF
		}
		r.parts--
		r.rest, err = r.next()
		if err != nil {
			return 0, err
		}
	}
	n = copy(p, r.rest)
	r.rest = r.rest[n:]
	return n, nil
}

// skip passes over the parts that a failed read has left.
func (r *partReader) skip() {
	for ; r.parts > 0; r.parts-- {
		_, _ = r.next() // one fault is named for each stream
	}
	r.rest = nil
}
