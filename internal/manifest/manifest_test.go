package manifest_test

import (
	"errors"
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tamisdb/tamis/entry"
	"github.com/tamisdb/tamis/internal/batch"
	"github.com/tamisdb/tamis/internal/codec"
	"github.com/tamisdb/tamis/internal/compress"
	"github.com/tamisdb/tamis/internal/errs"
	"github.com/tamisdb/tamis/internal/hidden"
	"github.com/tamisdb/tamis/internal/manifest"
	"github.com/tamisdb/tamis/internal/testkit"
	"github.com/tamisdb/tamis/internal/tombstone"
	"github.com/tamisdb/tamis/sstable"
)

var envelope = codec.Envelope{Magic: "TamisMan", Version: 2}

func table(id uint64, smallest, largest string) manifest.Table {
	return manifest.Table{ID: id, Bytes: 5000, Info: sstable.Info{Smallest: []byte(smallest), Largest: []byte(largest), Blocks: 1}}
}

func blobFile(id uint64) manifest.Blob {
	return manifest.Blob{ID: id, Bytes: 6000, Values: 46, Codec: compress.Snappy, Shortest: 47, Smallest: []byte("a"), Largest: []byte("b")}
}

func fragment(start, end string, seq uint64) tombstone.Fragment {
	return tombstone.Fragment{Range: entry.Range{Start: []byte(start), End: []byte(end)}, Seq: seq}
}

func field(tag codec.Tag, value string) []byte { return codec.AppendField(nil, tag, []byte(value)) }

// sampleOfFormat1 has a different number in each field of one table, so that none can stand in for another.
func sampleOfFormat1() *manifest.Manifest {
	m := &manifest.Manifest{StoreID: 0xfedcba9876543210, NextID: 200, Log: 150, Seq: 1000}
	m.Levels[0] = []manifest.Table{table(12, "m", "z"), table(11, "a", "z")}
	m.Levels[6] = []manifest.Table{table(3, "", ""), {
		ID: 2, Bytes: 1 << 33, AppliedSeq: 21, ShadowedBytes: 22,
		Info: sstable.Info{
			Smallest: []byte("\x00"), Largest: []byte("\xff\xff"), MinSeq: 23, MaxSeq: 24, Entries: 28, Keys: 27, Tombstones: 26, Blocks: 25,
			DataBytes: 31, RawBytes: 32, StaleBytes: 29, ExpiringBytes: 30, Expiries: []int64{33, 1_900_000_000e9},
			Filter: sstable.FilterInfo{Kind: 1, Lines: 34, Probes: 6, Keys: 35, SetBits: 36, PrefixLen: 37, BuildTime: 38},
		},
	}}
	m.Deletes = m.Deletes.With(fragment("", "c", 900)).With(fragment("x", "", 1000)).With(fragment("b", "d", 950))
	return m
}

func sample() *manifest.Manifest {
	m := sampleOfFormat1()
	m.Edits, m.Unknown = 151, slices.Concat(field(1000, "one"), field(1000, "two"), field(1002, "kept"))
	m.Options = &manifest.Options{MemtableBytes: 1 << 20, Codec: compress.Zstd, BitsPerKey: 9.5, PrefixLen: 39, LargeValueBytes: 40, KeepChangesBytes: 1 << 34}
	m.HeirOf, m.History = 48, manifest.History{
		Epochs: manifest.Epochs{{ID: manifest.EmptyEpoch}, {ID: 1<<63 + 49, First: 1}, {ID: 1<<63 + 50, First: 801}},
		Logs:   []manifest.KeptLog{{ID: 140, First: 700, Bytes: 51}, {ID: 145, First: 801, Bytes: 52, Sound: true}},
	}
	m.Blobs = []manifest.Blob{blobFile(4), blobFile(5)}
	m.Blobs[1].Unknown = field(1000, "of a blob file")
	m.Levels[6][1].Zstd = true
	m.Levels[6][1].Values = manifest.Values{
		Uses: []manifest.Use{{File: 4, Bytes: 100}, {File: 5, Bytes: 200}}, ShadowedBytes: 41,
		Samples: []manifest.Sample{{Key: []byte("a"), Seq: 42, Expiry: 43, Bytes: 130, Before: 44, Own: 45}, {Key: []byte("b"), Bytes: 170, Own: 170}},
	}
	m.Levels[6][1].Identity = hidden.Identity([]byte("0123456789abcdef"))
	m.Levels[6][1].Unknown = field(1000, "of a table")
	return m
}

// requireSame leaves out the shape of the deletes' tree, which is random.
func requireSame(t *testing.T, want, got *manifest.Manifest) {
	t.Helper()
	require.Equal(t, slices.Collect(want.Deletes.Within(entry.Range{})), slices.Collect(got.Deletes.Within(entry.Range{})))
	same := *got
	same.Deletes = want.Deletes
	require.Equal(t, want, &same)
}

func TestGoldenManifestOfFormat1(t *testing.T) {
	golden := testkit.Golden(t, "v1.manifest", nil)
	m, err := manifest.Decode(golden, "file", nil)
	require.NoError(t, err)
	clear(golden) // the result must not point into it
	want := sampleOfFormat1()
	want.Format1 = true
	requireSame(t, want, m)
	require.Equal(t, uint64(0xfdb97530eca8654d), m.LogSalt(m.Log))

	upgraded, err := manifest.Decode(m.Encode(nil), "file", nil)
	require.NoError(t, err)
	requireSame(t, sampleOfFormat1(), upgraded)
}

func TestGoldenManifest(t *testing.T) {
	golden := testkit.Golden(t, "v2.manifest", sample().Encode(nil))
	require.Equal(t, golden, sample().Encode(nil))
	m, err := manifest.Decode(golden, "file", nil)
	require.NoError(t, err)
	clear(golden)
	requireSame(t, sample(), m)
}

func TestEveryByteIsUnderTheChecksum(t *testing.T) {
	data := sample().Encode(nil)
	for at := range data {
		data[at] ^= 1 << (at % 8)
		_, err := manifest.Decode(data, "file", nil)
		require.ErrorIs(t, err, errs.ErrCorrupt, "flip at %d", at)
		data[at] ^= 1 << (at % 8)
		_, err = manifest.Decode(data[:at], "file", nil)
		require.True(t, errors.Is(err, errs.ErrCorrupt) || at < len(envelope.Magic) && errors.Is(err, errs.ErrFormat), "cut at %d: %v", at, err)
	}
}

func TestNewerAndForeignFilesAreRefused(t *testing.T) {
	for _, data := range [][]byte{codec.Envelope{Magic: envelope.Magic, Version: 3}.Seal(nil, nil), []byte("include README.md LICENSE\n")} {
		_, err := manifest.Decode(data, "file", nil)
		require.ErrorIs(t, err, errs.ErrFormat)
	}
}

func TestAnImpossibleStoreIsRefused(t *testing.T) {
	for what, spoil := range map[string]func(*manifest.Manifest){
		"epochs out of order":      func(m *manifest.Manifest) { m.History.Epochs[1].First = 900 },
		"an epoch yet to come":     func(m *manifest.Manifest) { m.History.Epochs[2].First = 1002 },
		"kept logs out of order":   func(m *manifest.Manifest) { m.History.Logs[0].First = 900 },
		"a kept log is live":       func(m *manifest.Manifest) { m.History.Logs[1].ID = m.Log },
		"tables share a key":       func(m *manifest.Manifest) { m.Levels[6][0].Largest = m.Levels[6][1].Smallest },
		"tables out of order":      func(m *manifest.Manifest) { slices.Reverse(m.Levels[6]) },
		"bounds out of order":      func(m *manifest.Manifest) { m.Levels[0][0].Largest = nil },
		"a number to be reused":    func(m *manifest.Manifest) { m.Levels[0][0].ID = m.NextID },
		"a filter with no bits":    func(m *manifest.Manifest) { m.Levels[0][0].Filter.Kind = 1 },
		"a delete in the future":   func(m *manifest.Manifest) { m.Seq-- },
		"a delete with no number":  func(m *manifest.Manifest) { m.Unknown = field(3, "\x01m\x01n\x00") },
		"a table twice":            func(m *manifest.Manifest) { m.Levels[3] = m.Levels[0][:1] },
		"edits to be reused":       func(m *manifest.Manifest) { m.Edits = m.NextID },
		"bits that are no number":  func(m *manifest.Manifest) { m.Options.BitsPerKey = math.NaN() },
		"a field cut short":        func(m *manifest.Manifest) { m.Unknown = m.Unknown[:3] },
		"a blob file missing":      func(m *manifest.Manifest) { m.Blobs = m.Blobs[1:] },
		"a blob file twice":        func(m *manifest.Manifest) { m.Blobs = append(m.Blobs, m.Blobs[1]) },
		"a blob file with no room": func(m *manifest.Manifest) { m.Blobs[0].Bytes = 3 },
		"values with no sample":    func(m *manifest.Manifest) { m.Levels[6][1].Values.Samples = nil },
		"no numbers left":          func(m *manifest.Manifest) { m.Seq = entry.MaxSeq },
	} {
		m := sample()
		spoil(m)
		_, err := manifest.Decode(m.Encode(nil), "file", nil)
		assert.ErrorIs(t, err, errs.ErrCorrupt, what)
	}
}

func TestAnUnknownFeatureCodecOrFieldIsNoDamage(t *testing.T) {
	head := codec.AppendUints(nil, 0, 1, 2, 0, 0, 0)
	withField := func(tag codec.Tag, numbers ...uint64) []byte {
		return codec.AppendField(slices.Clone(head), tag, codec.AppendUints(nil, numbers...))
	}
	inTable := sample()
	inTable.Levels[0][0].Unknown = field(5, "")
	for says, data := range map[string][]byte{
		"feature 1":       envelope.Seal(nil, codec.AppendUints(nil, 2)),
		"feature 63":      envelope.Seal(nil, append(codec.AppendUints(nil, 1<<63), "sealed bytes"...)),
		"field 101":       envelope.Seal(nil, withField(101)),
		"field 103":       envelope.Seal(nil, append(withField(1), field(103, "after a malformed one")...)),
		"field 5,":        inTable.Encode(nil),
		"codec 3":         envelope.Seal(nil, withField(5, 1024, 3, 0, 0, 0, 0)),
		"filter policy 3": envelope.Seal(nil, withField(5, 1024, 0, 3, 0, 0, 0)),
	} {
		_, err := manifest.Decode(data, "file", nil)
		assert.ErrorIs(t, err, errs.ErrFormat, says)
		assert.NotErrorIs(t, err, errs.ErrCorrupt, says)
		assert.ErrorContains(t, err, says)
	}
}

func TestOptionsAreClampedToWhatOpenTakes(t *testing.T) {
	wide := manifest.Options{MemtableBytes: 1 << 40, BitsPerKey: 1e9, PrefixLen: 1 << 30}
	require.Equal(t, manifest.Options{MemtableBytes: 1 << 30, BitsPerKey: 64, PrefixLen: batch.MaxKeyBytes}, wide.Clamped())
	require.Equal(t, manifest.Options{MemtableBytes: 1 << 10}, manifest.Options{}.Clamped())
	require.Equal(t, *sample().Options, sample().Options.Clamped())
}

func requireRefusal(t *testing.T, err error) {
	t.Helper()
	require.True(t, errors.Is(err, errs.ErrCorrupt) != errors.Is(err, errs.ErrFormat), "%v", err)
}

// requireStable requires that m reads back from its own bytes.
func requireStable(t *testing.T, m *manifest.Manifest) {
	t.Helper()
	again, err := manifest.Decode(m.Encode(nil), "file", nil)
	require.NoError(t, err)
	require.Equal(t, m.Levels, again.Levels)
	require.Equal(t, m.Encode(nil), again.Encode(nil))
}

func FuzzManifest(f *testing.F) {
	for _, name := range []string{"v1.manifest", "v2.manifest"} {
		body, version, err := envelope.OpenSince(1, testkit.Golden(f, name, sample().Encode(nil)), name, 0)
		require.NoError(f, err)
		f.Add(version == 1, body)
	}
	f.Add(true, codec.AppendUints(nil, 1, 2, 0, 0, 1<<28))
	f.Fuzz(func(t *testing.T, format1 bool, body []byte) {
		sealer := envelope
		if format1 {
			sealer.Version = 1
		}
		var m *manifest.Manifest
		var err error
		// A range delete of a few bytes copies a few paths of a tree.
		testkit.AllocatesAtMost(t, 2000, body, func() { m, err = manifest.Decode(sealer.Seal(nil, body), "file", nil) })
		if err != nil {
			requireRefusal(t, err)
			return
		}
		requireStable(t, m)
	})
}

func TestEachFilterPolicyIsKept(t *testing.T) {
	for _, options := range []manifest.Options{{}, {TunedFilters: true}, {TunedFilters: true, RibbonFilters: true}} {
		m, err := manifest.Decode((&manifest.Manifest{Options: &options}).Encode(nil), "file", nil)
		require.NoError(t, err)
		require.Equal(t, options, *m.Options)
	}
}
