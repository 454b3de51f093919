package transfer

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"regexp"

	"github.com/tamisdb/tamis/cmd/kvctl/internal/files"
)

// endBytes of each end of a file hold any header or footer.
const endBytes = 64

// ownMark is the magic and the small version that start a filter or an
// envelope, as docs/formats.md has them. No text holds their zero bytes.
const ownMark = `(Tamis[A-Z][a-z]{2}[\x01-\x1f]\x00\x00\x00|TMSF[\x01-\x1f]\x00)`

var (
	ownHeader = regexp.MustCompile(`^` + ownMark)
	ownFooter = regexp.MustCompile(`TamisTab[\x01-\x1f]\x00\x00\x00`)
)

// refuseOwnFile keeps an export from replacing a backup, a filter, or a file of a store or archive.
func refuseOwnFile(name string) error {
	if isOwnFile(name) {
		return fmt.Errorf("%s is a backup or another of Tamis's own files, so it was left alone; to overwrite it, give --force", name)
	}
	return nil
}

// isOwnFile is false for what cannot be read. Writing it then says what is wrong.
func isOwnFile(name string) bool {
	info, err := os.Stat(name)
	if err != nil || !info.Mode().IsRegular() { // opening a named pipe would block
		return false
	}
	file, err := os.Open(name)
	if err != nil {
		return false
	}
	defer file.Close()
	tail := io.NewSectionReader(file, max(0, info.Size()-endBytes), endBytes)
	if ownFooter.Match(firstBytes(tail)) {
		return true
	}
	content, err := files.Unzipped(file, "")
	return err == nil && ownHeader.Match(firstBytes(content))
}

// firstBytes returns as many as can be read, since a damaged backup is still worth keeping.
func firstBytes(r io.Reader) []byte {
	var start bytes.Buffer
	_, _ = io.CopyN(&start, r, endBytes)
	return start.Bytes()
}
