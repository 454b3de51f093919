// Package interrupt lets a command clean up after Ctrl-C.
package interrupt

import (
	"context"
	"errors"
	"os"
	"os/signal"
	"syscall"
)

// Err is the cause of a command's context after SIGINT or SIGTERM.
var Err = errors.New("interrupted")

// Context returns one that the first signal ends. A second signal ends the process.
func Context() context.Context {
	ctx, cancel := context.WithCancelCause(context.Background())
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	go func() {
		<-signals
		signal.Stop(signals)
		cancel(Err)
	}()
	return ctx
}
