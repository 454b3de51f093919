// Kvctl reads, writes, imports, exports, checks and explains Tamis stores.
// Run "kvctl help", or see docs/kvctl.md.
package main

import (
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/tamisdb/tamis"
	"github.com/tamisdb/tamis/cmd/kvctl/internal/console"
	"github.com/tamisdb/tamis/cmd/kvctl/internal/exit"
	"github.com/tamisdb/tamis/internal/interrupt"
	"github.com/tamisdb/tamis/internal/secretfile"
)

func main() {
	// A closed pipe is then an error from Write, and commands clean up after themselves.
	signal.Ignore(syscall.SIGPIPE)
	con := console.New(os.Stdin, os.Stdout, os.Stderr)
	root := newRoot(con)
	root.SetArgs(commandFirst(con, os.Args[1:]))
	err := root.ExecuteContext(interrupt.Context())
	if flushErr := con.Out.Flush(); err == nil {
		err = flushErr
	}
	os.Exit(finish(con, err))
}

// finish reports a command's error, and returns the exit status.
func finish(con *console.Console, err error) int {
	if status, ok := errors.AsType[exit.Status](err); ok {
		return int(status)
	}
	if err == nil || exit.IsClosedPipe(err) {
		return exit.Done
	}
	if errors.Is(err, tamis.ErrKey) {
		err = fmt.Errorf("%w\nName the file with its key in --%s or %s", err, secretfile.Flag, secretfile.Variable)
	}
	con.Fail(err)
	switch {
	case errors.Is(err, tamis.ErrCorrupt):
		return exit.Damaged
	case errors.Is(err, tamis.ErrNotFound):
		return exit.NotFound
	}
	return exit.Failed
}
