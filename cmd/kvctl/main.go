// Kvctl reads, writes, imports, exports, checks and explains Tamis stores.
// Run "kvctl help", or see docs/kvctl.md.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/tamisdb/tamis"
	"github.com/tamisdb/tamis/internal/secretfile"
)

// The exit statuses.
const (
	statusDone     = 0
	statusNotFound = 1
	statusDiffer   = 1
	statusFailed   = 2
	statusDamaged  = 3
)

// statusError ends a command that has said all there is to say with a status.
type statusError int

func (s statusError) Error() string { return fmt.Sprintf("exit status %d", int(s)) }

// errInterrupted is the cause of a command's context after Ctrl-C.
var errInterrupted = errors.New("interrupted")

func main() {
	// A closed pipe is then an error from Write, and commands clean up after themselves.
	signal.Ignore(syscall.SIGPIPE)
	con := newConsole(os.Stdin, os.Stdout, os.Stderr)
	root := newRoot(con)
	root.SetArgs(commandFirst(con, os.Args[1:]))
	err := root.ExecuteContext(interruptible())
	if flushErr := con.out.Flush(); err == nil {
		err = flushErr
	}
	os.Exit(finish(con, err))
}

// interruptible returns a context that the first Ctrl-C ends. A second one ends the process.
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

// finish reports a command's error, and returns the exit status.
func finish(con *console, err error) int {
	if status, ok := errors.AsType[statusError](err); ok {
		return int(status)
	}
	if err == nil || isClosedPipe(err) {
		return statusDone
	}
	if errors.Is(err, tamis.ErrKey) {
		err = fmt.Errorf("%w\nName the file with its key in --%s or %s", err, secretfile.Flag, secretfile.Variable)
	}
	con.fail(err)
	switch {
	case errors.Is(err, tamis.ErrCorrupt):
		return statusDamaged
	case errors.Is(err, tamis.ErrNotFound):
		return statusNotFound
	}
	return statusFailed
}
