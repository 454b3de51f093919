package archiver

import (
	"context"
	"errors"
	"time"

	"github.com/tamisdb/tamis/internal/errs"
)

// patience is how long some work may keep failing before Follow gives up.
const patience = time.Minute

// trouble is how long some work has kept failing.
type trouble struct{ since time.Time }

// note takes a try's result, and returns it if it is time to give up.
func (t *trouble) note(err error) error {
	switch {
	case err == nil:
		t.since = time.Time{}
	case errors.Is(err, errOtherStore) || errors.Is(err, errs.ErrClosed):
		return err
	case t.since.IsZero():
		t.since = time.Now()
	case time.Since(t.since) >= patience:
		return err
	}
	return nil
}

// A chore is work in the background, of which one runs at a time.
type chore struct {
	trouble
	result chan error // nil unless it runs
	cancel context.CancelFunc
}

func (c *chore) running() bool { return c.result != nil }

func (c *chore) start(ctx context.Context, work func(context.Context) error) {
	ctx, c.cancel = context.WithCancel(ctx)
	result := make(chan error, 1)
	c.result = result
	go func() { result <- work(ctx) }()
}

// collect reports whether it has just succeeded. It does not wait.
func (c *chore) collect() (done bool, giveUp error) {
	select {
	case err := <-c.result:
		c.cancel()
		c.result = nil
		return err == nil, c.note(err)
	default:
		return false, nil
	}
}

// stop forgets all about it.
func (c *chore) stop() {
	if c.running() {
		c.cancel()
		<-c.result
	}
	*c = chore{}
}

// graceTime is how long work that was told to end may take to leave things in order.
const graceTime = 2 * time.Second

var errLate = errors.New("tamis: there was no time to save the last point")

// withGrace returns a context that ends graceTime after ctx, with its cause and errLate.
func withGrace(ctx context.Context) (context.Context, context.CancelFunc) {
	later, cancel := context.WithCancelCause(context.WithoutCancel(ctx))
	stop := context.AfterFunc(ctx, func() {
		select {
		case <-time.After(graceTime):
			cancel(errors.Join(context.Cause(ctx), errLate))
		case <-later.Done():
		}
	})
	return later, func() {
		stop()
		cancel(nil)
	}
}
