package sstable

import (
	"bytes"
	"errors"

	"github.com/golang/snappy"

	"github.com/tamisdb/tamis/internal/cache"
	"github.com/tamisdb/tamis/internal/compress"
	"github.com/tamisdb/tamis/internal/errs"
)

// A dictionary is samples of a table's first blocks, from which Zstd may copy in all of
// them. Every data block needs it, so it is stored twice: first of all, where a salvage
// finds it, and again before the properties.

const (
	// sampledBytes of blocks are held back, to make the dictionary from.
	sampledBytes = 512 << 10
	// A smaller table is not worth a trial.
	minSampledBytes = 64 << 10
	// The dictionary is this part of them, in pieces of pieceBytes.
	dictionaryShare = 16
	pieceBytes      = 512
	trialBlocks     = 16
	// A dictionary must save this part of the table, since it makes each read a little slower.
	minSavingShare = 32
	// A table that outlasts its sample is taken to be this many times as long.
	expectedGrowth = 4
)

// A sample is the data blocks that wait for the choice of a dictionary.
type sample struct {
	blocks []sampledBlock
	bytes  int
}

type sampledBlock struct {
	content, separator []byte
	mortals            mortals
}

func (s *sample) add(content, separator []byte, m mortals) {
	s.blocks = append(s.blocks, sampledBlock{bytes.Clone(content), bytes.Clone(separator), m})
	s.bytes += len(content)
}

// dictionary takes pieces from the middle of the even blocks, which leaves the odd ones for a fair trial.
func (s *sample) dictionary() (dictionary []byte) {
	evenBlocks := (len(s.blocks) + 1) / 2
	pieces := min(min(s.bytes, sampledBytes)/dictionaryShare/pieceBytes, evenBlocks)
	for i := range pieces {
		content := s.blocks[2*(i*evenBlocks/pieces)].content
		rest := content[len(content)/2:]
		dictionary = append(dictionary, rest[:min(len(rest), pieceBytes)]...)
	}
	return dictionary
}

// trial returns what some of the odd blocks take as they are, and with an encoder.
func (s *sample) trial(encoder *zstdPacker) (rawBytes, packedBytes int64) {
	oddBlocks := len(s.blocks) / 2
	count := min(oddBlocks, trialBlocks)
	var packed []byte
	for i := range count {
		content := s.blocks[2*(i*oddBlocks/count)+1].content
		packed = encoder.Append(packed[:0], content)
		rawBytes += int64(len(content))
		packedBytes += int64(min(len(packed), len(content)))
	}
	return rawBytes, packedBytes
}

// choose returns how to compress a table's blocks, and its packed dictionary if that pays. Whole says that the sample is all of the table.
func (s *sample) choose(whole bool) (with packer, dictionary []byte) {
	if s.bytes < minSampledBytes || len(s.blocks) < 2 {
		return packer{zstdCodec, &zstdPacker{encoder: compress.NewQuickEncoder(nil)}}, nil
	}
	dictionary = s.dictionary()
	// With a dictionary the quick level does as well as the thorough one. Without, it falls far short.
	plain, primed := &zstdPacker{encoder: compress.NewThoroughEncoder()}, &zstdPacker{encoder: compress.NewQuickEncoder(dictionary)}
	rawBytes, plainBytes := s.trial(plain)
	_, primedBytes := s.trial(primed)
	saving := plainBytes - primedBytes
	tableBytes := int64(s.bytes)
	if !whole {
		tableBytes *= expectedGrowth
	}
	stored := appendPacked(nil, dictionary, dictionaryRole, packer{snappyCodec, wholeSnappy{}})
	if saving < plainBytes/minSavingShare || saving*tableBytes/rawBytes <= 2*int64(len(stored)) {
		return packer{zstdCodec, plain}, nil
	}
	return packer{dictionaryCodec, primed}, stored
}

// wholeSnappy compresses what is not a block of entries.
type wholeSnappy struct{}

func (wholeSnappy) Append(dst, content []byte) []byte {
	return append(dst, snappy.Encode(nil, content)...)
}

// endSample chooses the codec, and stores the blocks that have waited for that.
func (w *Writer) endSample(whole bool) {
	s := w.sample
	w.sample = nil
	w.packer, w.dictionary = s.choose(whole)
	w.storeDictionary()
	for _, b := range s.blocks {
		w.storeData(b.content, b.separator, b.mortals)
	}
}

// storeDictionary returns the stored length, or 0 if there is none.
func (w *Writer) storeDictionary() int64 {
	if w.dictionary == nil {
		return 0
	}
	start := len(w.out)
	w.out = append(w.out, w.dictionary...)
	return int64(w.advance(start).length)
}

// dictionaryCopies returns where the two lie.
func (l *layout) dictionaryCopies() [2]extent {
	length := int(l.dictionaryBytes)
	return [2]extent{{l.dataStart - l.dictionaryBytes, length}, {l.knownBytes - l.dictionaryBytes, length}}
}

// holdDictionary returns the table's dictionary: the window's own, the cached one, or else the first copy that is intact.
func (w *window) holdDictionary(r *Reader) (held, error) {
	if w.dictionary != nil {
		return held{data: w.dictionary}, nil
	}
	l, err := r.loadLayout()
	if err != nil {
		return held{}, err
	}
	if frame := l.dictionary[0].Pin(); frame != nil {
		return held{data: frame.Data, frame: frame}, nil
	}
	if l.dictionaryBytes == 0 {
		return held{}, errs.Corrupt(r.name, 0, "the table lacks the dictionary that its blocks need")
	}
	var h held
	for _, at := range l.dictionaryCopies() {
		h, err = r.fetch(at, dictionaryRole, cache.Place{Slot: &l.dictionary[0]}, cache.Sought)
		if !errors.Is(err, errs.ErrCorrupt) {
			break
		}
	}
	return h, err
}
