package measure

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/tamisdb/tamis/cmd/kvctl/internal/render"
	"github.com/tamisdb/tamis/internal/batch"
)

// A textSource is the files that the demo loads.
type textSource struct {
	name    string
	paths   []string
	bytes   int64
	skipped int // files that are not text
}

// add takes in a file, unless it has a zero byte near its start, as pictures,
// archives and programs do.
func (s *textSource) add(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	head, err := io.ReadAll(asText(io.LimitReader(file, 1024)))
	if bytes.IndexByte(head, 0) >= 0 {
		s.skipped++
	} else {
		s.paths, s.bytes = append(s.paths, path), s.bytes+info.Size()
	}
	return err
}

// goSource returns the Go files of the installation's standard library.
func goSource(ctx context.Context) (*textSource, error) {
	const advice = "\nGive it any text file or folder instead: kvctl demo SOURCE"
	root, err := exec.CommandContext(ctx, "go", "env", "GOROOT").Output()
	if err != nil {
		return nil, cmp.Or(context.Cause(ctx), fmt.Errorf("the demo loads Go's own source, but 'go env GOROOT' failed: %w"+advice, err))
	}
	dir := filepath.Join(strings.TrimSpace(string(root)), "src")
	source, err := findText(ctx, dir, func(path string, isDir bool) bool {
		if isDir {
			return path != "cmd" && path != "vendor" && filepath.Base(path) != "testdata"
		}
		return strings.HasSuffix(path, ".go")
	})
	if err != nil {
		return nil, cmp.Or(context.Cause(ctx), fmt.Errorf("the demo loads Go's own source, which this installation lacks: %w"+advice, err))
	}
	source.name = "Go's standard library"
	return source, nil
}

// userSource returns a file, or those in a folder that are not hidden.
func userSource(ctx context.Context, name string) (*textSource, error) {
	switch info, err := os.Stat(name); {
	case err != nil:
		return nil, err
	case info.Mode().IsRegular():
		source := &textSource{name: name}
		if err = source.add(name); source.skipped > 0 {
			err = fmt.Errorf("%s is not plain text; unpack it, or save it as UTF-8", name)
		}
		return source, err
	case !info.IsDir():
		return nil, fmt.Errorf("%s is neither a file nor a folder", name)
	}
	return findText(ctx, name, func(path string, _ bool) bool { return !strings.HasPrefix(filepath.Base(path), ".") })
}

// findText lists the wanted files under dir. It follows no link but dir itself.
func findText(ctx context.Context, dir string, wanted func(path string, isDir bool) bool) (*textSource, error) {
	source := &textSource{name: dir}
	root := filepath.Clean(dir) + string(filepath.Separator)
	err := filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err = cmp.Or(err, context.Cause(ctx)); err != nil || path == root {
			return err
		}
		switch want := wanted(strings.TrimPrefix(path, root), entry.IsDir()); {
		case entry.IsDir() && !want:
			return fs.SkipDir
		case !entry.Type().IsRegular() || !want:
			return nil
		}
		return source.add(path)
	})
	if err == nil && len(source.paths) == 0 {
		err = fmt.Errorf("%s has no text files to load", dir)
	}
	return source, err
}

// asText decodes what has a byte-order mark, and leaves other bytes as they are.
func asText(r io.Reader) io.Reader { return transform.NewReader(r, unicode.BOMOverride(transform.Nop)) }

// eachLine gives use every line of r, blank ones too, without its line break.
func eachLine(r io.Reader, use func(line []byte) error) error {
	lines := bufio.NewScanner(asText(r))
	lines.Buffer(make([]byte, 16<<10), batch.MaxValueBytes)
	lines.Split(scanAnyLines)
	for lines.Scan() {
		if err := use(lines.Bytes()); err != nil {
			return err
		}
	}
	if errors.Is(lines.Err(), bufio.ErrTooLong) {
		return fmt.Errorf("a line is over the limit of %s for a value", render.Bytes(batch.MaxValueBytes))
	}
	return lines.Err()
}

// scanAnyLines is bufio.ScanLines, where a carriage return alone ends a line too.
func scanAnyLines(data []byte, atEOF bool) (advance int, line []byte, err error) {
	if end := bytes.IndexAny(data, "\r\n"); end >= 0 && end+1 < len(data) && data[end] == '\r' && data[end+1] != '\n' {
		return end + 1, data[:end], nil
	}
	return bufio.ScanLines(data, atEOF)
}
