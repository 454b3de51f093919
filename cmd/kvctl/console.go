package main

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"
)

// console is a command's standard streams. Data goes to out, which main
// flushes, and which keeps the first error in writing. All else goes to err.
type console struct {
	in  *os.File
	out *bufio.Writer
	err *os.File
	// outFile is behind out, and is not to be written to.
	outFile *os.File

	inTerminal, outTerminal, errTerminal bool
	// colors is whether terminals take escape codes, and the user wants them.
	colors bool

	secrets
}

func newConsole(in, out, err *os.File) *console {
	return &console{
		in: in, out: bufio.NewWriterSize(out, 64<<10), err: err, outFile: out,
		inTerminal: isTerminal(in), outTerminal: isTerminal(out), errTerminal: isTerminal(err),
		colors: os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "" && os.Getenv("TERM") != "dumb",
	}
}

func isTerminal(f *os.File) bool { return term.IsTerminal(int(f.Fd())) }

// style is an SGR code.
type style string

const (
	plain  style = ""
	bold   style = "1"
	faint  style = "2"
	red    style = "31"
	green  style = "32"
	yellow style = "33"
	cyan   style = "36"
)

func (s style) wrap(text string, on bool) string {
	if !on || s == plain {
		return text
	}
	return "\x1b[" + string(s) + "m" + text + "\x1b[0m"
}

// paint styles text for standard output, if that takes colour.
func (c *console) paint(s style, text string) string { return s.wrap(text, c.colors && c.outTerminal) }

// printf writes to standard output.
func (c *console) printf(format string, args ...any) { fmt.Fprintf(c.out, format, args...) }

// printJSON writes a report to standard output.
func (c *console) printJSON(report any) error {
	e := json.NewEncoder(c.out)
	e.SetEscapeHTML(false)
	e.SetIndent("", "  ")
	return e.Encode(report)
}

// jsonFlag gives a report its --json.
func jsonFlag(cmd *cobra.Command) *bool {
	return cmd.Flags().Bool("json", false, "print the report as JSON")
}

// notef writes a line to standard error, after the data so far.
func (c *console) notef(format string, args ...any) { c.say(plain, "", fmt.Sprintf(format, args...)) }

// warnf is notef for what the user would not expect.
func (c *console) warnf(format string, args ...any) {
	c.say(yellow, "warning: ", fmt.Sprintf(format, args...))
}

func (c *console) fail(err error) { c.say(red, "kvctl: ", plainMessage(err)) }

// plainMessage is an error in the words of a command, not those of a library.
func plainMessage(err error) string {
	message := err.Error()
	if errors.Is(err, context.Canceled) {
		message = strings.Replace(message, context.Canceled.Error(), errInterrupted.Error(), 1)
	}
	return plainWords(message)
}

// plainWords drops the sentinels' texts where the rest of a message says it all.
var plainWords = strings.NewReplacer("tamis: invalid argument: ", "", "tamis: ", "", ": "+fs.ErrExist.Error(), "").Replace

func (c *console) say(s style, label, message string) {
	_ = c.out.Flush() // out keeps the error for main
	fmt.Fprintln(c.err, s.wrap(label, c.colors && c.errTerminal)+harmless(message))
}

// stdin returns standard input as a reader that gives up when ctx ends, even if no input comes.
func (c *console) stdin(ctx context.Context) io.Reader { return untilDone(ctx, c.in) }

// untilDone returns a reader of r that fails once ctx ends, without waiting for a Read of r that blocks.
func untilDone(ctx context.Context, r io.Reader) io.Reader {
	pr, pw := io.Pipe()
	go func() {
		_, err := io.CopyBuffer(pw, struct{ io.Reader }{r}, make([]byte, 256<<10))
		pw.CloseWithError(err)
	}()
	context.AfterFunc(ctx, func() { pw.CloseWithError(context.Cause(ctx)) })
	return pr
}
