package archiver

import (
	"context"
	"io"
	"sync"
)

// uploads is how many parts of one stream may be on their way.
const uploads = 4

// An upload is the io.Writer of a stream.
type upload struct {
	objects
	ctx    context.Context
	fail   context.CancelCauseFunc
	stream stream // its parts is 0 until the end

	part    []byte
	started int
	spare   chan []byte // has room for each part on its way
	running sync.WaitGroup
}

// publish stores what write gives as a stream. It fills in its parts and bytes.
func (o objects) publish(ctx context.Context, s stream, write func(io.Writer) error) (*stream, error) {
	u := &upload{objects: o, stream: s, spare: make(chan []byte, uploads)}
	u.ctx, u.fail = context.WithCancelCause(ctx)
	defer u.fail(nil)
	for range uploads {
		u.spare <- nil
	}
	if err := write(u); err != nil {
		u.fail(err)
	}
	u.running.Wait()
	if err := context.Cause(u.ctx); err != nil {
		u.takeBack(ctx)
		return nil, err
	}
	s.parts, s.bytes = u.started+1, u.stream.bytes+overheadBytes+int64(len(u.part))
	// After an error here the point may be there even so, and then needs its parts.
	return &s, o.put(ctx, s.String(), u.part)
}

func (u *upload) Write(p []byte) (int, error) {
	for rest := p; len(rest) > 0; {
		if len(u.part) == partBytes {
			u.startPart()
		}
		if u.ctx.Err() != nil {
			return 0, context.Cause(u.ctx)
		}
		n := min(len(rest), partBytes-len(u.part))
		u.part, rest = append(u.part, rest[:n]...), rest[n:]
	}
	return len(p), nil
}

func (u *upload) startPart() {
	u.started++
	u.stream.bytes += overheadBytes + partBytes
	name, full := u.stream.name(u.started), u.part
	u.part = (<-u.spare)[:0]
	if u.part == nil {
		u.part = make([]byte, 0, partBytes)
	}
	u.running.Go(func() {
		if err := u.put(u.ctx, name, full); err != nil {
			u.fail(err)
		}
		u.spare <- full
	})
}

// takeBack deletes the parts until that fails, also for a while after ctx has ended. Prune gets the rest.
func (u *upload) takeBack(ctx context.Context) {
	ctx, cancel := withGrace(ctx)
	defer cancel()
	for part := u.started; part > 0; part-- {
		if u.delete(ctx, u.stream.name(part)) != nil {
			return
		}
	}
}
