package files

import (
	"bufio"
	"compress/flate"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/tamisdb/tamis"
)

// Unzipped undoes ZippedAs, whatever the file is called by now.
func Unzipped(r io.Reader, file string) (io.Reader, error) {
	buffered := bufio.NewReader(r)
	magic, _ := buffered.Peek(len(gzipMagic)) // the source repeats its error
	if string(magic) == gzipMagic || isZipped(file) {
		return gzip.NewReader(buffered)
	}
	return buffered, nil
}

const gzipMagic = "\x1f\x8b\x08"

func isZipped(name string) bool { return strings.HasSuffix(strings.ToLower(name), ".gz") }

// ZippedAs puts gzip behind write, if a file of that name calls for it.
func ZippedAs(name string, write func(io.Writer) error) func(io.Writer) error {
	if !isZipped(name) {
		return write
	}
	return func(w io.Writer) error {
		zipped := gzip.NewWriter(w)
		if err := write(zipped); err != nil {
			return err
		}
		return zipped.Close()
	}
}

// GzipDamage returns err as damage if gzip found it to be that, and else nil.
func GzipDamage(err error) error {
	_, malformed := errors.AsType[flate.CorruptInputError](err)
	if malformed || errors.Is(err, gzip.ErrChecksum) || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, io.EOF) {
		return fmt.Errorf("%w: %w", tamis.ErrCorrupt, err)
	}
	return nil
}
