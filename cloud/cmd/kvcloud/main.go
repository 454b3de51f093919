// Kvcloud keeps the archive of a Tamis store in object storage, and restores from it. Run "kvcloud help".
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/tamisdb/tamis"
)

// The exit statuses, which are kvctl's.
const (
	statusFailed  = 2
	statusDamaged = 3
)

// errInterrupted is the cause of a command's context after SIGINT or SIGTERM.
var errInterrupted = errors.New("interrupted")

func main() {
	err := newRoot().ExecuteContext(interruptible())
	if err == nil {
		return
	}
	fmt.Fprintln(os.Stderr, "kvcloud:", err)
	if errors.Is(err, tamis.ErrCorrupt) {
		os.Exit(statusDamaged)
	}
	os.Exit(statusFailed)
}

// interruptible returns a context that the first signal ends. A second one ends the process.
func interruptible() context.Context {
	ctx, cancel := context.WithCancelCause(context.Background())
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	go func() {
		<-signals
		signal.Stop(signals)
		cancel(errInterrupted)
	}()
	return ctx
}
