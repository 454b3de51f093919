//go:build !linux

package pagecache

import (
	"errors"
	"fmt"
	"os"
)

func drop(*os.File) error {
	return fmt.Errorf("files can be dropped from the page cache only on Linux: %w", errors.ErrUnsupported)
}
