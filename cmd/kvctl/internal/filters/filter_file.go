package filters

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/tamisdb/tamis/bloom"
	"github.com/tamisdb/tamis/cmd/kvctl/internal/console"
	"github.com/tamisdb/tamis/cmd/kvctl/internal/exit"
	"github.com/tamisdb/tamis/cmd/kvctl/internal/files"
	"github.com/tamisdb/tamis/cmd/kvctl/internal/render"
)

// readFilter reads a file that holds one filter, of any kind.
func readFilter(ctx context.Context, con *console.Console, name string) (bloom.Set, error) {
	in, err := files.OpenInput(ctx, con, name)
	if err != nil {
		return nil, err
	}
	defer in.Close()
	r := bufio.NewReader(in)
	set, err := bloom.Read(r)
	if err == nil {
		// Filters that were joined by cat would say no to the keys of all but the first.
		if _, err = r.ReadByte(); errors.Is(err, io.EOF) {
			return set, nil
		} else if err == nil {
			err = fmt.Errorf("%w: more bytes follow its end", bloom.ErrCorrupt)
		}
	}
	if err = fmt.Errorf("%s: %w", in.Name, err); errors.Is(err, bloom.ErrCorrupt) {
		con.Fail(err)
		return nil, exit.Status(exit.Damaged)
	}
	return nil, err
}

// checkFilterOutput keeps a filter off the terminal, and from replacing a file of another kind.
func checkFilterOutput(con *console.Console, name string) error {
	if files.IsStdout(con, name) {
		if con.OutTerminal {
			return errors.New("a filter is not text; send it to a file or a pipe")
		}
		return nil
	}
	if info, err := os.Stat(name); err == nil && info.Mode().IsRegular() && info.Size() > 0 {
		file, err := os.Open(name)
		if err != nil {
			return err
		}
		defer file.Close()
		const magic = "TMSF"
		head, err := io.ReadAll(io.LimitReader(file, int64(len(magic))))
		if err == nil && string(head) != magic {
			err = fmt.Errorf("%s exists and is not a filter, so it was left alone; are the arguments in the right order?", name)
		}
		return err
	}
	return nil
}

func writeFilter(con *console.Console, name string, sources []string, filter *bloom.Filter, contents string) error {
	err := files.WriteOutput(con, name, sources, func(w io.Writer) error {
		_, err := filter.WriteTo(w)
		return err
	})
	if err != nil {
		return err
	}
	info := filter.Info()
	con.Notef("Wrote a filter of %s: %s, with %s false positives.", contents, render.Bytes(int64(info.Bytes)), formatRate(info.ExpectedRate))
	warnIfOverfilled(con, info)
	return nil
}
