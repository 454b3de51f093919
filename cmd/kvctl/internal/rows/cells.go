package rows

import (
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"strings"
	"unicode"
)

// Quotes says what a double quote means in a table.
type Quotes string

// The meanings.
const (
	StandardQuotes Quotes = "standard" // RFC 4180
	LazyQuotes     Quotes = "lazy"     // a stray one is text
	NoQuotes       Quotes = "none"     // every one is text
)

var errOpenQuote = errors.New("a cell starts with a quote, but does not end with one. If quotes are plain text in this file, give --quotes none")

// sampleBytes is more than a message shows of a line.
const sampleBytes = 256

// cellReader splits a table's records into cells.
type cellReader struct {
	lines     *lineReader
	csv       *csv.Reader
	delimiter string
	quotes    Quotes
	trim      bool
	// keepCR says that rows end in LF alone, so that a CRLF inside quotes is
	// data. Package csv would drop its CR.
	keepCR bool

	// The record that is being read.
	start    int64
	size     int64
	inQuotes bool
	notText  error
	unread   []byte
	// firstLine is the start of the record's text if that has a quote, and else empty.
	firstLine []byte
}

func newCellReader(lines *lineReader, delimiter rune, opts *Options) *cellReader {
	quotes := opts.Quotes
	c := &cellReader{lines: lines, delimiter: string(delimiter), quotes: quotes, trim: opts.Trim}
	first, _, _ := bytes.Cut(lines.head(), []byte("\n"))
	c.keepCR = quotes != LazyQuotes && !bytes.HasSuffix(first, []byte("\r"))
	c.csv = csv.NewReader(c)
	c.csv.Comma, c.csv.LazyQuotes, c.csv.FieldsPerRecord, c.csv.ReuseRecord = delimiter, quotes == LazyQuotes, -1, true
	c.csv.TrimLeadingSpace = opts.Trim && !unicode.IsSpace(delimiter) // it would drop such a delimiter too
	return c
}

// next returns the cells of the next record that has any text, valid until the next call.
func (c *cellReader) next() ([]string, error) {
	for {
		cells, err := c.record()
		for i := 0; c.trim && i < len(cells); i++ {
			cells[i] = strings.TrimSpace(cells[i])
		}
		if err != nil || filled(cells) > 0 {
			return cells, err
		}
	}
}

func (c *cellReader) record() ([]string, error) {
	if c.quotes == NoQuotes {
		line, err := c.lines.nextText()
		c.start = c.lines.number
		return strings.Split(string(line), c.delimiter), err
	}
	c.size, c.inQuotes, c.notText = 0, false, nil
	cells, err := c.csv.Read()
	_, malformed := errors.AsType[*csv.ParseError](err)
	switch {
	case c.notText != nil && (err == nil || malformed):
		return nil, c.notText
	case errors.Is(err, csv.ErrBareQuote):
		return nil, badRow(c.start, "a quote stands inside a cell that does not start with one. If only spaces stand before it, give --trim; to keep it as text, --quotes lazy")
	case malformed:
		if c.lines.number > c.start { // it has swallowed other rows, so it is more than one bad row
			return nil, atLine(c.start, errOpenQuote)
		}
		return nil, &BadRow{c.start, errOpenQuote}
	}
	return cells, err
}

// Read hands package csv one line at a time. So it never reads past its record,
// and the line numbers and the limit hold.
func (c *cellReader) Read(p []byte) (int, error) {
	for len(c.unread) == 0 {
		if c.size > bufferBytes && c.quotes != LazyQuotes && c.inQuotes && len(c.lines.ahead) == 0 {
			if err := c.lines.readToClosingQuote(c.lines.limit(nil) - c.size); errors.Is(err, errTooLong) {
				return 0, c.tooLong()
			} else if err != nil {
				return 0, atLine(c.start, err)
			}
		}
		line, err := c.lines.next()
		if err != nil {
			return 0, err
		}
		if c.size == 0 {
			if c.start = c.lines.number; !c.lines.binary {
				line = bytes.TrimPrefix(line, []byte(byteOrderMark))
			}
			text := bytes.TrimRight(line, "\r\n")
			if len(text) == 0 || c.lines.passComment(text) {
				continue
			}
			c.firstLine = c.firstLine[:0]
			if holds(text, '"') {
				c.firstLine = append(c.firstLine, text[:min(len(text), sampleBytes)]...)
			}
		}
		if c.size += int64(len(line)); c.size > c.lines.limit(nil) {
			return 0, c.tooLong()
		}
		if err := c.lines.checkText(line); err != nil && c.notText == nil {
			c.notText = &BadRow{c.lines.number, err}
		}
		c.unread = c.withLineBreak(line)
	}
	n := copy(p, c.unread)
	c.unread = c.unread[n:]
	return n, nil
}

func (c *cellReader) tooLong() error {
	return fmt.Errorf("line %d: a quote is not closed, or the row is %w", c.start, errTooLong)
}

// withLineBreak makes up for the one CR that package csv drops before each LF.
func (c *cellReader) withLineBreak(line []byte) []byte {
	c.inQuotes = c.inQuotes != hasOddQuotes(line)
	body, isCRLF := bytes.CutSuffix(line, []byte("\r\n"))
	switch {
	case isCRLF && c.keepCR && c.inQuotes:
		return append(bytes.Clone(body), "\r\r\n"...)
	case isCRLF && bytes.HasSuffix(body, []byte("\r")): // from a program that converted CRLF again
		return append(bytes.Clone(bytes.TrimRight(body, "\r")), '\n')
	}
	return line
}

// filled counts the cells that are not blank.
func filled(cells []string) (n int) {
	for _, cell := range cells {
		if !isBlank(cell) {
			n++
		}
	}
	return n
}
