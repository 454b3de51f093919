package tamis_test

import (
	"slices"
	"strings"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tamisdb/tamis"
)

var bucketNames = []string{"", "a", "a\x00", "ab", strings.Repeat("\xff", 130)}

// A bucketPath is a bucket, with what its keys start with by docs/formats.md, but for the last 0.
type bucketPath struct {
	names []string
	start string
}

func (p bucketPath) nest(name string) bucketPath {
	length := string([]byte{byte(len(name))})
	if len(name) >= 128 {
		length += "\x01"
	}
	return bucketPath{append(slices.Clip(p.names), name), p.start + "\x01" + length + name}
}

func (p bucketPath) in(r tamis.Reader) *tamis.Bucket {
	for _, name := range p.names {
		r = r.Bucket(name)
	}
	return r.(*tamis.Bucket)
}

func (p bucketPath) key(key string) string { return p.start + "\x00" + key }

func (p bucketPath) own(r tamis.Range) span {
	if len(r.End) == 0 {
		return span{start: p.key(string(r.Start)), end: p.start + "\x01"}
	}
	return span{start: p.key(string(r.Start)), end: p.key(string(r.End))}
}

func (p bucketPath) all() span { return span{start: p.start, end: p.start + "\x02"} }

func (r *trial) useBucket() {
	p := bucketPath{start: "\xff\xc1bucket"}
	for range 1 + r.IntN(2) {
		p = p.nest(oneOf(r.Rand, bucketNames...))
	}
	r.note("bucket %.20q", p.names)
	for range r.IntN(5) {
		r.writeInBucket(p)
	}
	if reader := r.someReader(); reader.tx == nil {
		r.compareBucket(reader, p)
	}
}

func (r *trial) writeInBucket(p bucketPath) {
	b, w, start := p.in(r.db), r.mutation(nil), time.Now()
	switch {
	case r.percent(3):
		r.ok(b.Drop(r.writeOptions(0)...))
		w = mutation{kind: deleteRangeKind, span: p.all()}
	case w.kind == putKind:
		r.ok(b.Put([]byte(w.start), []byte(w.value), r.writeOptions(w.expiry)...))
		w.span = pointSpan(p.key(w.start))
	case w.kind == deleteKind:
		r.ok(b.Delete([]byte(w.start), r.writeOptions(0)...))
		w.span = pointSpan(p.key(w.start))
	default:
		r.ok(b.DeleteRange(w.keyRange(), r.writeOptions(0)...))
		w.span = p.own(w.keyRange())
	}
	r.committed(start, 0, w)
}

func (r *trial) compareBucket(reader *modelledReader, p bucketPath) {
	own := &modelledReader{Reader: p.in(reader.Reader), name: "a bucket of " + reader.name, since: reader.since}
	for _, rec := range reader.data.live(p.own(tamis.Range{}), reader.now()) {
		own.data = append(own.data, record{strings.TrimPrefix(rec.key, p.key("")), rec.value, rec.expiry})
	}
	r.compareAll(own)
	r.compareKey(own, r.key())
	it := r.iterate(own, r.keyRange())
	defer it.Close()
	for range 5 {
		r.step(it, move(r.IntN(6)), r.key())
	}

	inside := slices.DeleteFunc(slices.Clone(bucketNames), func(name string) bool {
		return len(reader.data.live(p.nest(name).all(), reader.now())) == 0
	})
	names, err := own.Buckets()
	r.ok(err)
	require.True(r.t, slices.Equal(inside, names), "%q, not %q", names, inside)
}
