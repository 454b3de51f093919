// Package exit says how a command ends: its status, or a closed pipe.
package exit

import (
	"fmt"
)

// The exit statuses.
const (
	Done     = 0
	NotFound = 1
	Differ   = 1
	Failed   = 2
	Damaged  = 3
)

// Status ends a command that has said all there is to say with a status.
type Status int

func (s Status) Error() string { return fmt.Sprintf("exit status %d", int(s)) }
