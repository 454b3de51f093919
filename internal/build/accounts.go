package build

import (
	"bytes"
	"maps"
	"slices"

	"github.com/tamisdb/tamis/bloom"
	"github.com/tamisdb/tamis/entry"
	"github.com/tamisdb/tamis/internal/blob"
	"github.com/tamisdb/tamis/internal/manifest"
)

// A table keeps at most this many samples, and with long keys fewer.
const (
	maxSamples        = 128
	minSamples        = 4
	maxSampleKeyBytes = 8 << 10
)

// accounts sums up what one table refers to. The zero value has seen nothing.
type accounts struct {
	used  map[uint64]int64
	total int64

	// Each value has a sample of its own until there are too many. From then on neighbours share one, up to stride bytes.
	samples  []manifest.Sample
	stride   int64
	keyBytes int
}

func (a *accounts) add(e *entry.Entry, ref blob.Ref) {
	if a.used == nil {
		a.used = map[uint64]int64{}
	}
	size := int64(ref.StoredBytes)
	a.used[ref.File] += size
	a.total += size
	a.addSample(manifest.Sample{Key: e.Key, Seq: e.Seq, Expiry: e.Expiry, Bytes: size, Own: size})
	for len(a.samples) > maxSamples || len(a.samples) > minSamples && a.keyBytes > maxSampleKeyBytes {
		a.thin()
	}
}

// addSample copies the key, if it keeps it.
func (a *accounts) addSample(s manifest.Sample) {
	n := len(a.samples)
	if n == 0 || a.samples[n-1].Bytes+s.Bytes > a.stride {
		s.Key = bytes.Clone(s.Key)
		a.samples = append(a.samples, s)
		a.keyBytes += len(s.Key)
		return
	}
	// Each of the two stands for both with a chance that follows its size. A hash draws, so that no pattern in the keys keeps in step.
	last := &a.samples[n-1]
	both := last.Bytes + s.Bytes
	draw := (bloom.Hash(s.Key) + uint64(both)) * 0x9e3779b97f4a7c15 >> 16
	if int64(draw%uint64(both)) < s.Bytes {
		a.keyBytes += len(s.Key) - len(last.Key)
		s.Key, s.Before = append(last.Key[:0], s.Key...), last.Bytes+s.Before
		*last = s
	}
	last.Bytes = both
}

// thin widens the stride, and joins the samples that then fit one.
func (a *accounts) thin() {
	old := a.samples
	a.samples, a.keyBytes, a.stride = nil, 0, max(2*a.stride, 2*a.total/int64(len(old)))
	for _, s := range old {
		a.addSample(s)
	}
}

func (a *accounts) values() manifest.Values {
	v := manifest.Values{Samples: slices.Clone(a.samples)}
	for _, file := range slices.Sorted(maps.Keys(a.used)) {
		v.Uses = append(v.Uses, manifest.Use{File: file, Bytes: a.used[file]})
	}
	return v
}
