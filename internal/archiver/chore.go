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

func (c *chore) stop() {
	if c.running() {
		c.cancel()
		<-c.result
		c.result = nil
	}
}
