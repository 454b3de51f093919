package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/tamisdb/tamis/cmd/kvctl/internal/rows"
)

// keyList reads the keys of a file, as import does.
type keyList struct {
	con      *console
	encoding string
	notation *notation
	layout   *layout
}

func keyListFlags(con *console, cmd *cobra.Command) *keyList {
	l := &keyList{con: con, notation: notationFlags(cmd)}
	cmd.Flags().StringVar(&l.encoding, "encoding", "", "the list's encoding, by a `NAME` such as windows-1252, or binary (default: UTF-8)")
	l.layout = layoutFlags(cmd)
	cmd.PreRunE = l.refuseLayoutWithoutList
	return l
}

// each gives use the keys of a file, and counts the file's bytes on a bar if it has a label.
func (l *keyList) each(ctx context.Context, name, label string, use func(key []byte) error) error {
	opts, err := l.options(name)
	if err != nil {
		return err
	}
	in, err := l.con.openInput(ctx, name)
	if err != nil {
		return err
	}
	defer in.Close()
	bar := l.con.startProgressUnless(label == "" || name == pipeName && l.con.inTerminal, label, in.size, formatBytes)
	defer bar.stop()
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
	bar.stop()
	for _, note := range notes {
		l.con.warnf("%s: %s", in.name, note)
	}
	if !errors.Is(err, io.EOF) {
		return cmp.Or(context.Cause(ctx), fmt.Errorf("%s: %w", in.name, err))
	}
	return nil
}

// options takes whole lines for keys, whatever the file is called, unless a flag says otherwise.
func (l *keyList) options(name string) (rows.Options, error) {
	format := rows.Lines
	if l.layout.opts.Key != "" {
		format = rows.FormatOf(name)
	}
	opts, err := l.layout.options(name, format, *l.notation)
	opts.Encoding, opts.KeysOnly = l.encoding, true
	return opts, err
}

// refuseLayoutWithoutList keeps the flags for a list from being ignored where the keys come from elsewhere.
func (l *keyList) refuseLayoutWithoutList(cmd *cobra.Command, args []string) error {
	hasList := cmd.Flags().Changed("list")
	if cmd.Flags().Lookup("list") == nil { // the first argument is a list or a store
		info, err := os.Stat(args[0])
		hasList = args[0] == pipeName || err != nil || !info.IsDir()
	}
	for _, name := range l.layout.names {
		if !hasList && cmd.Flags().Changed(name) {
			return usageError(cmd, "--%s is for a file of keys, and none is given", name)
		}
	}
	return nil
}
