//go:build !linux

package pagecache

import (
	"errors"
	"fmt"
	"os"
)

var errNotLinux = fmt.Errorf("files can be dropped from the page cache only on Linux: %w", errors.ErrUnsupported)

// Check returns why a directory's files cannot be dropped, or nil.
func Check(string) error { return errNotLinux }

func drop(*os.File) error { return errNotLinux }
