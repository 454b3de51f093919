package filters

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/tamisdb/tamis/cmd/kvctl/internal/cmdline"
	"github.com/tamisdb/tamis/cmd/kvctl/internal/console"
	"github.com/tamisdb/tamis/cmd/kvctl/internal/escape"
	"github.com/tamisdb/tamis/cmd/kvctl/internal/files"
	"github.com/tamisdb/tamis/cmd/kvctl/internal/render"
	"github.com/tamisdb/tamis/cmd/kvctl/internal/rows"
)

// keyList reads the keys of a file, as import does.
type keyList struct {
	con      *console.Console
	encoding string
	notation *escape.Notation
	layout   *cmdline.Layout
}

func keyListFlags(con *console.Console, cmd *cobra.Command) *keyList {
	l := &keyList{con: con, notation: escape.Flags(cmd)}
	cmd.Flags().StringVar(&l.encoding, "encoding", "", "the list's encoding, by a `NAME` such as windows-1252, or binary (default: UTF-8)")
	l.layout = cmdline.LayoutFlags(cmd)
	cmd.PreRunE = l.refuseLayoutWithoutList
	return l
}

// each gives use the keys of a file, and counts the file's bytes on a bar if it has a label.
func (l *keyList) each(ctx context.Context, name, label string, use func(key []byte) error) error {
	opts, err := l.options(name)
	if err != nil {
		return err
	}
	in, err := files.OpenInput(ctx, l.con, name)
	if err != nil {
		return err
	}
	defer in.Close()
	bar := l.con.StartProgressUnless(label == "" || name == files.PipeName && l.con.InTerminal, label, in.Size, render.Bytes)
	defer bar.Stop()
	var notes []string // held back while the bar is drawn
	opts.Note = func(format string, args ...any) { notes = append(notes, fmt.Sprintf(format, args...)) }
	reader, err := rows.NewReader(io.TeeReader(in, bar), opts)
	for err == nil {
		var row rows.Row
		row, err = reader.Next()
		if err != nil {
			reader.Summarize()
			break
		}
		if err := use(row.Key); err != nil {
			return err
		}
	}
	bar.Stop()
	if len(notes) == 0 && opts.Format == rows.Lines && !opts.SurelyLines && rows.FormatOf(name).IsTable() {
		notes = append(notes, "each whole line is a key, a header too. To read a column, give --key NAME; to keep whole lines, --format lines")
	}
	for _, note := range notes {
		l.con.Warnf("%s: %s", in.Name, note)
	}
	if !errors.Is(err, io.EOF) {
		return cmp.Or(context.Cause(ctx), fmt.Errorf("%s: %w", in.Name, err))
	}
	return nil
}

// options takes whole lines for keys, whatever the file is called, unless a flag says otherwise.
func (l *keyList) options(name string) (rows.Options, error) {
	format := rows.Lines
	if l.layout.Opts.Key != "" {
		format = rows.FormatOf(name)
	}
	opts, err := l.layout.Options(name, format, *l.notation)
	opts.Encoding, opts.KeysOnly = l.encoding, true
	return opts, err
}

// refuseLayoutWithoutList keeps the flags for a list from being ignored where the keys come from elsewhere.
func (l *keyList) refuseLayoutWithoutList(cmd *cobra.Command, args []string) error {
	hasList := cmd.Flags().Changed("list")
	if cmd.Flags().Lookup("list") == nil { // the first argument is a list or a store
		info, err := os.Stat(args[0])
		hasList = args[0] == files.PipeName || err != nil || !info.IsDir()
	}
	for _, name := range l.layout.Names {
		if !hasList && cmd.Flags().Changed(name) {
			return cmdline.UsageError(cmd, "--%s is for a file of keys, and none is given", name)
		}
	}
	return nil
}
