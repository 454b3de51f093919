package sstable

import (
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/tamisdb/tamis/bloom"
	"github.com/tamisdb/tamis/entry"
	"github.com/tamisdb/tamis/internal/errs"
	"github.com/tamisdb/tamis/internal/hidden"
	"github.com/tamisdb/tamis/internal/keys"
	"github.com/tamisdb/tamis/internal/lines"
	"github.com/tamisdb/tamis/internal/ribbon"
	"github.com/tamisdb/tamis/internal/seal"
	"github.com/tamisdb/tamis/sstable/internal/block"
)

const (
	writeBytes     = 128 << 10
	hashChunkItems = 4096
	// A buffer that a huge value has grown past this is let go at once.
	keptBytes = 2 << 20
)

// WriterOptions says how to build a table.
type WriterOptions struct {
	Compress   bool    // data blocks, with Snappy, where it saves an eighth
	BitsPerKey float64 // 0 builds no filter
	PrefixLen  int     // above 0: the filter also holds each prefix of this length, as one more key
}

// Writer builds one table. After an error it returns that error for good. It is
// not safe for concurrent use.
type Writer struct {
	dst      io.Writer
	sealer   *seal.Sealer // or nil
	identity hidden.Identity
	options  WriterOptions
	err      error

	out        []byte // stored blocks that dst has not got yet
	size       int64
	data       block.Builder
	scratch    []byte
	packer     packer  // of data blocks
	sample     *sample // nil unless Zstd's dictionary is still to be chosen
	dictionary []byte  // as packed
	mortals    mortals // of data
	lastKey    []byte
	lastSeq    uint64
	tally      tally
	mortality  mortality

	hash          uint64     // of lastKey
	hashes        [][]uint64 // the filter's size is known only at the end
	prefersRibbon bool

	index indexWriter
}

// NewWriter starts a table. The caller syncs and closes dst after Finish.
func NewWriter(dst io.Writer, options WriterOptions) *Writer {
	options.PrefixLen = min(max(options.PrefixLen, 0), maxEntryBytes+1) // no key is that long
	w := &Writer{identity: newIdentity(), options: options}
	w.dst, w.sealer = seal.SealerOf(dst)
	w.appendKey()
	if options.Compress {
		w.packer = packer{snappyCodec, new(block.Encoder)}
	}
	return w
}

func (w *Writer) appendKey() {
	key := w.sealer.Wrapped()
	w.out = key.AppendEnvelope(w.out)
	w.size += key.EnvelopeBytes()
}

// PreferRibbon asks for a Ribbon filter, which has fewer false positives than a Bloom filter of
// its size, and takes longer to build. A table still gets a Bloom filter where that would
// be better, or no Ribbon filter can be built. Call it before Finish.
func (w *Writer) PreferRibbon() { w.prefersRibbon = true }

// UseZstd compresses data blocks with Zstd, whatever the options say, and with a dictionary where
// that pays. The writer then takes up to 3 MiB more. It does nothing after the first Add.
func (w *Writer) UseZstd() {
	if w.tally.info.Entries == 0 {
		w.sample = new(sample)
	}
}

// Add appends a copy of an entry. Entries come in the order of an [entry.Stream],
// and a key and its value take at most 512 MiB.
func (w *Writer) Add(e *entry.Entry) error {
	first, shared := w.tally.info.Entries == 0, keys.Shared(w.lastKey, e.Key)
	newKey := first || shared < len(e.Key)
	if w.err == nil && (!first && !w.follows(e, shared) || !storable(e)) {
		w.err = fmt.Errorf("%w: a table's entry is out of order, too large or malformed", errs.ErrInvalid)
	}
	if w.err != nil {
		return w.err
	}
	if newKey {
		w.hash = bloom.Hash(e.Key)
		w.addHash(w.hash)
		for _, n := range prefixLens(e.Key, w.options.PrefixLen, true) {
			if shared < n {
				w.addHash(prefixHash(e.Key[:n]))
			}
		}
	}
	if !w.data.Add(e, w.hash) {
		w.finishData(separator(w.lastKey, e.Key, shared))
		w.data.Add(e, w.hash)
	}
	w.lastKey, w.lastSeq = append(w.lastKey[:0], e.Key...), e.Seq
	w.tally.add(e, newKey)
	w.mortals.add(e, newKey, w.data.Len()-1)
	return w.err
}

func storable(e *entry.Entry) bool {
	return len(e.Key)+len(e.Value) <= maxEntryBytes && e.Seq <= entry.MaxSeq && block.Knows(e.Kind) && e.Expiry >= 0
}

func (w *Writer) follows(e *entry.Entry, shared int) bool {
	if shared == len(e.Key) {
		return shared == len(w.lastKey) && e.Seq < w.lastSeq
	}
	return shared == len(w.lastKey) || e.Key[shared] > w.lastKey[shared]
}

// separator returns a short key in [last, next), or last if the two are equal.
// They share that many bytes.
func separator(last, next []byte, shared int) []byte {
	if shared+1 < len(next) && shared+1 < len(last) {
		return next[:shared+1]
	}
	return last
}

func (w *Writer) addHash(hash uint64) {
	if w.options.BitsPerKey <= 0 {
		return
	}
	last := len(w.hashes) - 1
	if last < 0 || len(w.hashes[last]) == cap(w.hashes[last]) {
		w.hashes, last = append(w.hashes, make([]uint64, 0, min(64<<min(last+1, 8), hashChunkItems))), last+1
	}
	w.hashes[last] = append(w.hashes[last], hash)
	w.tally.info.Filter.Keys++
}

// Size returns about the bytes of the table so far, and after Finish those of its
// file. It counts the index, which stays in memory until then: with long keys that
// compress well, that is most of the table.
func (w *Writer) Size() int64 {
	const usualRatio = 3 // of Zstd
	if w.sample != nil {
		return int64(w.sample.bytes / usualRatio)
	}
	return w.size + w.index.heldBytes
}

func (w *Writer) finishData(separator []byte) {
	content := w.data.Finish(w.scratch[:0])
	w.scratch = content
	if len(content) > keptBytes {
		w.data, w.scratch = block.Builder{}, nil
	}
	if w.sample == nil {
		w.storeData(content, separator, w.mortals)
		w.mortals = mortals{entries: w.mortals.entries[:0]}
		return
	}
	w.sample.add(content, separator, w.mortals)
	w.mortals = mortals{}
	if w.sample.bytes >= sampledBytes {
		w.endSample(false)
	}
}

func (w *Writer) storeData(content, separator []byte, m mortals) {
	before := len(w.out)
	w.out = appendPacked(w.out, content, dataRole, w.packer)
	w.mortality.addBlock(m, content, w.out[before:])
	w.index.add(separator, w.advance(before))
	w.tally.info.Blocks++
}

// store adds a block as it is.
func (w *Writer) store(content []byte, r role) extent {
	start := len(w.out)
	w.out = appendPacked(w.out, content, r, packer{})
	return w.advance(start)
}

// advance takes the packed block at out[start:] into the table.
func (w *Writer) advance(start int) extent {
	w.out = finishStored(w.out, start, w.size, w.sealer)
	stored := extent{w.size, len(w.out) - start}
	w.size = stored.end()
	if len(w.out) >= writeBytes {
		w.flush()
	}
	return stored
}

func (w *Writer) flush() {
	if w.err == nil {
		_, w.err = w.dst.Write(w.out)
	}
	w.out = w.out[:0]
	if cap(w.out) > keptBytes {
		w.out = nil
	}
}

// Finish writes the index, the filter and the footer. The table must have an entry.
func (w *Writer) Finish() (Info, error) {
	if w.data.Empty() && w.err == nil {
		w.err = fmt.Errorf("%w: a table with no entries", errs.ErrInvalid)
	}
	if w.err != nil {
		return Info{}, w.err
	}
	w.finishData(w.lastKey)
	if w.sample != nil {
		w.endSample(true)
	}
	info := w.tally.info
	info.Largest, info.DataBytes = slices.Clone(w.lastKey), w.size
	w.mortality.finish(&info)
	directory := w.index.finish(w)
	if w.options.BitsPerKey > 0 {
		w.writeFilter(&info.Filter)
	}
	dictionaryBytes := w.storeDictionary()
	fields := properties{identity: w.identity, summary: info.append(nil), directory: directory, dictionaryBytes: dictionaryBytes}
	encoded := fields.encode()
	if len(encoded) > maxPropertiesBytes-storedHeaderBytes-seal.TagBytes {
		w.err = fmt.Errorf("%w: a table has too many long keys for its index", errs.ErrTooLarge)
		return Info{}, w.err
	}
	at := w.store(encoded, propertiesRole)
	w.out = footer(currentVersion).Seal(w.out, le.AppendUint64(nil, uint64(at.offset)))
	w.size += footerBytes
	w.appendKey()
	w.flush()
	if w.err != nil {
		return Info{}, w.err
	}
	w.err = fmt.Errorf("%w: the table is finished", errs.ErrInvalid)
	return info, nil
}

func (w *Writer) writeFilter(f *FilterInfo) {
	start := time.Now()
	shape := lines.For(f.Keys, w.options.BitsPerKey)
	shape.Count = min(shape.Count, maxFilterLines) // or no reader would take the table
	f.Lines, f.PrefixLen = shape.Count, w.options.PrefixLen
	filter := make([]byte, f.Bytes())
	triesRibbon := w.prefersRibbon && ribbon.ExpectedRate(f.Lines, f.Keys) < shape.ExpectedRate(f.Keys)
	if triesRibbon && ribbon.Build(filter, w.hashes) {
		f.Kind = ribbonFilter
	} else {
		f.Kind, f.Probes = lineFilter, shape.Probes
		buildBloom(filter, shape, w.hashes)
	}
	f.SetBits = countBits(filter)
	w.hashes = nil
	f.BuildTime = time.Since(start)
	for page := range slices.Chunk(filter, filterPageBytes) {
		w.store(page, filterRole)
	}
}
