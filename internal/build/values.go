package build

import (
	"errors"
	"fmt"
	"math"

	"github.com/tamisdb/tamis/entry"
	"github.com/tamisdb/tamis/internal/blob"
	"github.com/tamisdb/tamis/internal/compress"
	"github.com/tamisdb/tamis/internal/errs"
	"github.com/tamisdb/tamis/internal/manifest"
	"github.com/tamisdb/tamis/internal/seal"
	"github.com/tamisdb/tamis/internal/storedir"
	"github.com/tamisdb/tamis/vfs"
)

// ValueOptions says which values go to blob files, and how.
type ValueOptions struct {
	LargeBytes int // 0: none does
	Codec      compress.Codec
	Key        seal.KeyID // the first of Options.Keys
	// FileBytes is asked before each blob file for its size, with the bytes of those before it. Nil sets no limit.
	FileBytes func(writtenBytes int64) int64
	// Moves is the files whose values do not stay where they are.
	Moves map[uint64]Source
	// Unread is told of the first value in one of those that could not be read. Such a value stays.
	Unread func(file uint64, err error)
}

// A Source is a blob file to move values out of.
type Source struct {
	Reader *blob.Reader
	Codec  compress.Codec
}

func (o *ValueOptions) largeBytes() int {
	if o.LargeBytes == 0 {
		return math.MaxInt
	}
	return o.LargeBytes
}

// Outdates reports whether a blob file has values that these options would store otherwise.
func (o *ValueOptions) Outdates(b *manifest.Blob) bool {
	return b.Codec != o.Codec || b.Key.KeyID() != o.Key || b.Shortest < o.largeBytes()
}

// A placer puts large values where they belong, and keeps the accounts of the table that is being written.
type placer struct {
	*Options
	largeBytes int
	packer     blob.Packer
	cursor     blob.Cursor
	unread     map[uint64]bool
	placed     entry.Entry
	reference  []byte
	accounts   accounts

	blobs        []manifest.Blob
	writtenBytes int64 // of those that are closed
	// Of the last blob file, while it is open.
	file      vfs.File
	writer    *blob.Writer
	fullBytes int64
}

func newPlacer(o *Options) *placer {
	return &placer{Options: o, largeBytes: o.Values.largeBytes(), packer: blob.Packer{Codec: o.Values.Codec}, cursor: blob.Cursor{Uncached: true}}
}

// place takes a large value or a reference. It returns the entry for the table, valid until
// the next call, and how many bytes it has read from a blob file.
func (p *placer) place(e *entry.Entry) (placed *entry.Entry, movedBytes int, err error) {
	if e.Kind != entry.Reference {
		placed, err = p.store(e, e.Value, nil)
		return placed, 0, err
	}
	ref, ok := blob.ParseRef(e.Value)
	if !ok {
		return nil, 0, errs.BadReference(e.Key)
	}
	source, moves := p.Values.Moves[ref.File]
	if moves {
		value, record, readErr := p.read(source, ref)
		if readErr == nil {
			placed, err = p.store(e, value, record)
			return placed, ref.StoredBytes, err
		}
		p.noteUnread(ref.File, readErr)
	}
	p.accounts.add(e, ref)
	return e, 0, nil
}

// read returns the record if that can move as it is, and else the value.
func (p *placer) read(source Source, ref blob.Ref) (value []byte, record blob.Record, err error) {
	if source.Codec == p.Values.Codec && ref.ValueBytes >= p.largeBytes {
		record, err = p.cursor.Record(source.Reader, ref)
	} else {
		value, err = p.cursor.Value(source.Reader, ref)
	}
	return value, record, err
}

func (p *placer) noteUnread(file uint64, err error) {
	if p.unread == nil {
		p.unread = map[uint64]bool{}
	}
	if !p.unread[file] {
		p.unread[file] = true
		p.Values.Unread(file, err)
	}
}

// store gives an entry its value, or its record if that is not nil.
func (p *placer) store(e *entry.Entry, value []byte, record blob.Record) (*entry.Entry, error) {
	p.placed = entry.Entry{Key: e.Key, Value: value, Version: entry.Version{Seq: e.Seq, Expiry: e.Expiry}}
	if record == nil && len(value) < p.largeBytes {
		return &p.placed, nil
	}
	if err := p.makeRoom(e.Key); err != nil {
		return nil, err
	}
	var ref blob.Ref
	if record != nil {
		ref = p.writer.AddRecord(record)
	} else {
		ref = p.writer.Add(value)
	}
	b := &p.blobs[len(p.blobs)-1]
	b.Values++
	b.Shortest, b.Largest = min(b.Shortest, ref.ValueBytes), append(b.Largest[:0], e.Key...)
	p.reference = ref.Append(p.reference[:0])
	p.placed.Value, p.placed.Kind = p.reference, entry.Reference
	p.accounts.add(e, ref)
	return &p.placed, nil
}

// makeRoom sees to it that a blob file is open, and can take the value of that key.
func (p *placer) makeRoom(key []byte) error {
	if p.file != nil && (p.writer.Size() >= p.fullBytes || p.writer.Err() != nil) {
		if err := p.closeFile(); err != nil {
			return err
		}
	}
	if p.file != nil {
		return nil
	}
	sealer := p.Keys.NewSealer()
	b := manifest.Blob{ID: p.NewID(), Key: sealer.Wrapped(), Codec: p.Values.Codec, Shortest: math.MaxInt, Smallest: append([]byte{}, key...), Largest: []byte{}}
	p.blobs = append(p.blobs, b)
	file, err := p.FS.Create(p.path(b.ID, storedir.BlobSuffix))
	if err != nil {
		return fmt.Errorf("create blob file: %w", err)
	}
	p.file, p.writer, p.fullBytes = file, blob.NewWriter(sealer.With(&Appender{File: file}), b.ID, &p.packer), blob.MaxOffset
	if p.Values.FileBytes != nil {
		p.fullBytes = min(p.Values.FileBytes(p.writtenBytes), blob.MaxOffset)
	}
	return nil
}

func (p *placer) closeFile() error {
	b, file := &p.blobs[len(p.blobs)-1], p.file
	p.writer.Finish()
	b.Bytes, p.file = p.writer.Size(), nil
	p.writtenBytes += b.Bytes
	err := p.writer.Err()
	if err == nil {
		err = file.Sync()
	}
	if err := errors.Join(err, file.Close()); err != nil {
		return fmt.Errorf("write blob file %s: %w", p.path(b.ID, storedir.BlobSuffix), err)
	}
	return nil
}

// endTable returns what the entries since the last call refer to.
func (p *placer) endTable() manifest.Values {
	values := p.accounts.values()
	p.accounts = accounts{}
	return values
}

// finish closes the last file. Failure is why the writing has ended early, if it has, and is then the result.
func (p *placer) finish(failure error) error {
	switch {
	case p.file == nil:
	case failure == nil:
		return p.closeFile()
	default:
		_ = p.file.Close() // it is about to be removed
	}
	return failure
}
