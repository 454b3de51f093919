// Kvcloud keeps the archive of a Tamis store in object storage, and restores from it. Run "kvcloud help".
package main

import (
	"errors"
	"fmt"
	"os"

	"github.com/tamisdb/tamis"
	"github.com/tamisdb/tamis/internal/interrupt"
)

// The exit statuses, which are kvctl's.
const (
	statusFailed  = 2
	statusDamaged = 3
)

func main() {
	err := newRoot().ExecuteContext(interrupt.Context())
	if err == nil {
		return
	}
	fmt.Fprintln(os.Stderr, "kvcloud:", err)
	if errors.Is(err, tamis.ErrCorrupt) {
		os.Exit(statusDamaged)
	}
	os.Exit(statusFailed)
}
