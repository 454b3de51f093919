package seal

import (
	"bytes"
	"errors"
	"io"

	"github.com/tamisdb/tamis/internal/codec"
	"github.com/tamisdb/tamis/internal/errs"
	"github.com/tamisdb/tamis/vfs"
)

// EnvelopeBytes is the length of a wrapped key in its envelope, with which a sealed file starts.
// Tables and blob files also end with it.
const EnvelopeBytes = codec.EnvelopeBytes + WrappedBytes

var envelope = codec.Envelope{Magic: "TamisKey", Version: 1, What: "key"}

// AppendEnvelope appends nothing for a plain file.
func (w Wrapped) AppendEnvelope(dst []byte) []byte {
	if w == "" {
		return dst
	}
	return envelope.Seal(dst, []byte(w))
}

// EnvelopeBytes returns what AppendEnvelope appends.
func (w Wrapped) EnvelopeBytes() int64 {
	if w == "" {
		return 0
	}
	return EnvelopeBytes
}

// StartsEnvelope reports whether the bytes start as a key's envelope does.
func StartsEnvelope(start []byte) bool { return bytes.HasPrefix(start, []byte(envelope.Magic)) }

// ParseEnvelope returns an empty key for bytes that are something else.
func ParseEnvelope(data []byte, name string, offset int64) (Wrapped, error) {
	body, err := envelope.Open(data, name, offset)
	if _, foreign := errors.AsType[*codec.ForeignError](err); foreign {
		return "", nil
	}
	return Wrapped(body), err
}

// Lost returns the Key of a sealed file whose envelope never reached the disk. It opens nothing.
func Lost(name string) *Key { return (*Ring)(nil).Key("lost", name) }

func readEnvelope(file io.ReaderAt, name string, offset int64) (Wrapped, error) {
	data := make([]byte, EnvelopeBytes)
	if err := codec.ReadAt(file, name, data, offset); err != nil {
		return "", err
	}
	return ParseEnvelope(data, name, offset)
}

// FindKey returns the key at either end of a table or blob file, or none. It is for a file that no manifest describes.
func FindKey(file io.ReaderAt, name string, size int64) (Wrapped, error) {
	if size < EnvelopeBytes {
		return "", nil
	}
	for _, offset := range []int64{0, size - EnvelopeBytes} {
		w, err := readEnvelope(file, name, offset)
		if w != "" || err != nil && !errors.Is(err, errs.ErrCorrupt) {
			return w, err
		}
	}
	return "", nil
}

// VerifyCopy reports damage unless the file has the key's envelope at that offset. A nil Key has none.
func (k *Key) VerifyCopy(file io.ReaderAt, offset int64) error {
	if k == nil {
		return nil
	}
	data := make([]byte, EnvelopeBytes)
	if offset >= 0 {
		if err := codec.ReadAt(file, k.name, data, offset); err != nil {
			return err
		}
	}
	if !bytes.Equal(data, k.wrapped.AppendEnvelope(nil)) {
		return errs.Corrupt(k.name, max(offset, 0), "a copy of the file's key is missing or damaged")
	}
	return nil
}

// VerifyCopies is VerifyCopy for both ends of a file of that size.
func (k *Key) VerifyCopies(file io.ReaderAt, size int64) error {
	if err := k.VerifyCopy(file, 0); err != nil {
		return err
	}
	return k.VerifyCopy(file, size-EnvelopeBytes)
}

// The types below bring a key along with a file. So packages wal and sstable export nothing for encryption.

type keyedFile struct {
	io.ReaderAt
	key *Key
}

// With returns a file for a reader that calls KeyOf.
func (k *Key) With(file io.ReaderAt) io.ReaderAt {
	if k == nil {
		return file
	}
	return keyedFile{file, k}
}

// KeyOf undoes Key.With.
func KeyOf(file io.ReaderAt) (io.ReaderAt, *Key) {
	if keyed, ok := file.(keyedFile); ok {
		return keyed.ReaderAt, keyed.key
	}
	return file, nil
}

type keyedWriter struct {
	io.Writer
	sealer *Sealer
}

// With returns a destination for a writer that calls SealerOf.
func (s *Sealer) With(dst io.Writer) io.Writer { return keyedWriter{dst, s} }

// SealerOf undoes Sealer.With.
func SealerOf(dst io.Writer) (io.Writer, *Sealer) {
	if keyed, ok := dst.(keyedWriter); ok {
		return keyed.Writer, keyed.sealer
	}
	return dst, nil
}

type keyedFS struct {
	vfs.FS
	ring *Ring
}

// With returns a file system for a writer that calls RingOf.
func (r *Ring) With(fs vfs.FS) vfs.FS { return keyedFS{fs, r} }

// RingOf returns the ring that a file system came With, or nil.
func RingOf(fs vfs.FS) *Ring {
	keyed, _ := fs.(keyedFS)
	return keyed.ring
}
