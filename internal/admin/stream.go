package admin

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/tamisdb/tamis/internal/batch"
	"github.com/tamisdb/tamis/internal/codec"
	"github.com/tamisdb/tamis/internal/errs"
	"github.com/tamisdb/tamis/internal/seal"
)

// A stream is a header and compressed frames. A sealed one has its key before the header, and its frames are bound to that header.

const (
	streamFrameBytes = 64 << 10
	maxFrameBytes    = streamFrameBytes + batch.MaxKeyBytes + batch.MaxValueBytes + 32
)

func startStream(ctx context.Context, w io.Writer, name string, keys *seal.Ring, header []byte) (*frameWriter, error) {
	out := &frameWriter{w: w, name: name, frameBytes: streamFrameBytes, compressed: true, plain: make([]byte, 4), sealer: keys.NewSealer(), context: header}
	return out, out.write(ctx, append(out.sealer.Wrapped().AppendEnvelope(nil), header...))
}

// openStream returns the header's body, which has that length. If the stream is sealed, that is proved only by the first frame.
func openStream(r io.Reader, name string, keys *seal.Ring, header codec.Envelope, bodyBytes int) (in *frameReader, body []byte, err error) {
	in = &frameReader{r: r, name: name, putsBytes: maxFrameBytes, compressed: true}
	start, err := in.readOn(nil, codec.EnvelopeBytes)
	if err != nil {
		return nil, nil, err
	}
	if seal.StartsEnvelope(start) {
		in.key, err = in.readKey(start, keys)
		if err != nil {
			return nil, nil, err
		}
		start = nil
	}
	offset := in.offset - int64(len(start))
	in.context, err = in.readOn(start, codec.EnvelopeBytes+bodyBytes)
	if err != nil {
		return nil, nil, err
	}
	body, err = header.Open(in.context, "the stream", offset)
	if _, foreign := errors.AsType[*codec.ForeignError](err); foreign && offset == 0 && in.hasDamagedKey() {
		return nil, nil, errs.Corrupt(name, 0, "its key fails its checksum")
	}
	if errors.Is(err, errs.ErrFormat) {
		return nil, nil, fmt.Errorf("%w (at offset %d)", err, offset)
	}
	if err == nil && in.key == nil {
		err = keys.AdmitPlain(name)
	}
	return in, body, err
}

// readOn returns a copy of start with as many more bytes as make that length.
func (f *frameReader) readOn(start []byte, length int) ([]byte, error) {
	rest, err := f.read(int64(length - len(start)))
	return append(bytes.Clone(start), rest...), err
}

func (f *frameReader) readKey(start []byte, keys *seal.Ring) (*seal.Key, error) {
	data, err := f.readOn(start, seal.EnvelopeBytes)
	if err != nil {
		return nil, err
	}
	wrapped, err := seal.ParseEnvelope(data, f.name, 0)
	if err != nil {
		return nil, err
	}
	key := keys.Key(wrapped, f.name)
	return key, key.Err()
}

// hasDamagedKey tells a sealed stream whose magic number is damaged from one of another kind.
func (f *frameReader) hasDamagedKey() bool {
	data, err := f.readOn(f.context, seal.EnvelopeBytes)
	if err != nil {
		return false
	}
	_, err = seal.ParseEnvelope(data, f.name, 0)
	return err != nil
}
