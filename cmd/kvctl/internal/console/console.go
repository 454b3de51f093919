// Package console owns a command's standard streams: messages, colours, tables and progress bars.
package console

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

	"golang.org/x/term"

	"github.com/tamisdb/tamis/cmd/kvctl/internal/escape"
	"github.com/tamisdb/tamis/cmd/kvctl/internal/secret"
	"github.com/tamisdb/tamis/internal/interrupt"
)

// Console is a command's standard streams. Data goes to Out, which main
// flushes, and which keeps the first error in writing. All else goes to Err.
type Console struct {
	In  *os.File
	Out *bufio.Writer
	Err *os.File
	// OutFile is behind Out, and is not to be written to.
	OutFile *os.File

	InTerminal, OutTerminal, ErrTerminal bool
	// colors is whether terminals take escape codes, and the user wants them.
	colors bool

	secret.Keys
}

func New(in, out, err *os.File) *Console {
	return &Console{
		In: in, Out: bufio.NewWriterSize(out, 64<<10), Err: err, OutFile: out,
		InTerminal: IsTerminal(in), OutTerminal: IsTerminal(out), ErrTerminal: IsTerminal(err),
		colors: os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "" && os.Getenv("TERM") != "dumb",
	}
}

func IsTerminal(f *os.File) bool { return term.IsTerminal(int(f.Fd())) }

// Style is an SGR code.
type Style string

const (
	plain  Style = ""
	bold   Style = "1"
	Faint  Style = "2"
	Red    Style = "31"
	Green  Style = "32"
	Yellow Style = "33"
	Cyan   Style = "36"
)

func (s Style) wrap(text string, on bool) string {
	if !on || s == plain {
		return text
	}
	return "\x1b[" + string(s) + "m" + text + "\x1b[0m"
}

// Paint styles text for standard output, if that takes colour.
func (c *Console) Paint(s Style, text string) string { return s.wrap(text, c.colors && c.OutTerminal) }

// Printf writes to standard output.
func (c *Console) Printf(format string, args ...any) { fmt.Fprintf(c.Out, format, args...) }

// PrintJSON writes a report to standard output.
func (c *Console) PrintJSON(report any) error {
	e := json.NewEncoder(c.Out)
	e.SetEscapeHTML(false)
	e.SetIndent("", "  ")
	return e.Encode(report)
}

// Notef writes a line to standard error, after the data so far.
func (c *Console) Notef(format string, args ...any) { c.say(plain, "", fmt.Sprintf(format, args...)) }

// Warnf is notef for what the user would not expect.
func (c *Console) Warnf(format string, args ...any) {
	c.say(Yellow, "warning: ", fmt.Sprintf(format, args...))
}

// Fail writes an error to standard error.
func (c *Console) Fail(err error) { c.say(Red, "kvctl: ", PlainMessage(err)) }

// PlainMessage is an error in the words of a command, not those of a library.
func PlainMessage(err error) string {
	message := err.Error()
	if errors.Is(err, context.Canceled) {
		message = strings.Replace(message, context.Canceled.Error(), interrupt.Err.Error(), 1)
	}
	return plainWords(message)
}

// plainWords drops the sentinels' texts where the rest of a message says it all.
var plainWords = strings.NewReplacer("tamis: invalid argument: ", "", "tamis: ", "", ": "+fs.ErrExist.Error(), "").Replace

func (c *Console) say(s Style, label, message string) {
	_ = c.Out.Flush() // Out keeps the error for main
	fmt.Fprintln(c.Err, s.wrap(label, c.colors && c.ErrTerminal)+escape.Harmless(message))
}

// UntilDone returns a reader of r that fails once ctx ends, without waiting for a Read of r that blocks.
func UntilDone(ctx context.Context, r io.Reader) io.Reader {
	pr, pw := io.Pipe()
	go func() {
		_, err := io.CopyBuffer(pw, struct{ io.Reader }{r}, make([]byte, 256<<10))
		pw.CloseWithError(err)
	}()
	context.AfterFunc(ctx, func() { pw.CloseWithError(context.Cause(ctx)) })
	return pr
}
