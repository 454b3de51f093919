package archiver

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/tamisdb/tamis/internal/codec"
	"github.com/tamisdb/tamis/internal/errs"
)

// Storage is as in package archive.
type Storage interface {
	Put(ctx context.Context, name string, r io.Reader) error
	Get(ctx context.Context, name string) (io.ReadCloser, error)
	List(ctx context.Context) ([]string, error)
	Delete(ctx context.Context, name string) error
}

const (
	// An object's body starts with the hash of its name.
	hashBytes     = 8
	overheadBytes = codec.EnvelopeBytes + hashBytes
	// partBytes of a stream go into one object. It is in memory whole, so that a call can be tried again.
	partBytes = 4 << 20
	// maxObjectBytes is what a Storage is promised, by later releases too.
	maxObjectBytes = 5 << 20

	tries      = 4
	firstPause = 50 * time.Millisecond // each later one is four times as long
	// A call's first try may take this long, and each later one twice as long.
	callTime = time.Minute
	listTime = 10 * time.Minute
)

var (
	le       = binary.LittleEndian
	envelope = codec.Envelope{Magic: "TamisArc", Version: 1, What: "archive object"}
)

// objects is a Storage whose calls are tried again, and whose objects are verified.
type objects struct{ storage Storage }

// retry gives up at once on an object that is not there.
func retry(ctx context.Context, what string, limit time.Duration, call func(context.Context) error) error {
	for try, pause := 1, firstPause; ; try, pause, limit = try+1, 4*pause, 2*limit {
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		tryCtx, cancel := context.WithTimeout(ctx, limit)
		err := call(tryCtx)
		cancel()
		switch {
		case err == nil:
			return nil
		case ctx.Err() != nil:
			return context.Cause(ctx)
		case try == tries || errors.Is(err, fs.ErrNotExist):
			return fmt.Errorf("tamis: %s: %w", what, err)
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
		}
	}
}

func (o objects) list(ctx context.Context) (names []string, err error) {
	err = retry(ctx, "list the archive", listTime, func(ctx context.Context) (err error) {
		names, err = o.storage.List(ctx)
		return err
	})
	return names, err
}

func (o objects) put(ctx context.Context, name string, payload []byte) error {
	data := envelope.Seal(make([]byte, 0, overheadBytes+len(payload)), le.AppendUint64(nil, xxhash.Sum64String(name)), payload)
	return retry(ctx, "store the archive's object "+name, callTime, func(ctx context.Context) error {
		return o.storage.Put(ctx, name, bytes.NewReader(data))
	})
}

func (o objects) get(ctx context.Context, name string) (payload []byte, err error) {
	data, err := o.fetch(ctx, name)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, missing(name)
	}
	if err != nil {
		return nil, err
	}
	what := "the archive's object " + name
	body, err := envelope.Open(data, what, 0)
	if _, foreign := errors.AsType[*codec.ForeignError](err); foreign {
		err = errs.Corrupt(what, 0, "its header is unreadable")
	}
	if err != nil {
		return nil, err
	}
	if len(body) < hashBytes || le.Uint64(body) != xxhash.Sum64String(name) {
		return nil, errs.Corrupt(what, 0, "it was stored under another name")
	}
	return body[hashBytes:], nil
}

// fetch cuts an object short that is longer than any can be, which then fails its checksum.
func (o objects) fetch(ctx context.Context, name string) (data []byte, err error) {
	err = retry(ctx, "read the archive's object "+name, callTime, func(ctx context.Context) error {
		r, err := o.storage.Get(ctx, name)
		if err != nil {
			return err
		}
		defer r.Close()
		data, err = io.ReadAll(io.LimitReader(r, maxObjectBytes+1))
		return err
	})
	return data, err
}

func (o objects) exists(ctx context.Context, name string) (bool, error) {
	err := retry(ctx, "look for the archive's object "+name, callTime, func(ctx context.Context) error {
		r, err := o.storage.Get(ctx, name)
		if err == nil {
			_ = r.Close() // nothing was read
		}
		return err
	})
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	return err == nil, err
}

func (o objects) delete(ctx context.Context, name string) error {
	err := retry(ctx, "delete the archive's object "+name, callTime, func(ctx context.Context) error { return o.storage.Delete(ctx, name) })
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}
