package rows

import (
	"bufio"
	"bytes"
	"cmp"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"unicode/utf8"

	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/tamisdb/tamis/internal/batch"
)

// Binary is the encoding that takes bytes as they are.
const Binary = "binary"

const (
	// bufferBytes is the longest line that is read straight from memory, and how far a header is sought.
	bufferBytes = 256 << 10
	// rowBytes is the largest key and value, and room for what stands around them.
	rowBytes = batch.MaxValueBytes + 8*batch.MaxKeyBytes
)

// lineReader turns a file's bytes into numbered lines of UTF-8.
type lineReader struct {
	in      *bufio.Reader
	number  int64                    // of the last line returned
	unended bool                     // that line has no line break
	limit   func(start []byte) int64 // on a line's bytes
	binary  bool
	// converted says that the file is not in UTF-8. Its decoder then puts U+FFFD for bytes that it cannot read.
	converted bool
	ahead     []byte // whole lines that come before in

	comment []byte
	records int64 // lines that start one
	hashed  doubt // those of them that start with #
}

func newLineReader(r io.Reader, opts *Options) (*lineReader, error) {
	l := &lineReader{limit: opts.lineLimit, binary: opts.Encoding == Binary, comment: []byte(opts.Comment)}
	l.in = bufio.NewReaderSize(r, bufferBytes)
	// Here and below, the source repeats an error that Peek swallows.
	switch magic, _ := l.in.Peek(4); {
	case bytes.HasPrefix(magic, []byte("\x1f\x8b\x08")):
		unzipped, err := gzip.NewReader(l.in)
		if err != nil {
			return nil, fmt.Errorf("the gzip header is damaged: %w", err)
		}
		l.in = bufio.NewReaderSize(unzipped, bufferBytes)
	case string(magic) == "PK\x03\x04":
		return nil, errors.New("this is a workbook or a zip archive; save the sheet as CSV, or unpack it")
	}
	magic, _ := l.in.Peek(10)
	if program := packerOf(magic); program != "" {
		return nil, fmt.Errorf("this is compressed, but not by gzip; pipe it in through %s -dc", program)
	}
	l.converted = !l.binary && isConverted(opts.Encoding, magic)
	if !l.binary {
		decoder, err := textDecoder(opts.Encoding)
		if err != nil {
			return nil, err
		}
		l.in = bufio.NewReaderSize(transform.NewReader(l.in, decoder), bufferBytes)
		if hasMacLines(l.head()) {
			l.in = bufio.NewReaderSize(macLines{l.in}, bufferBytes)
		}
	}
	return l, l.skip(opts.Skip)
}

// packerOf names the program that unpacks a file with that start, or is "".
func packerOf(head []byte) string {
	switch {
	case bytes.HasPrefix(head, []byte("\x28\xb5\x2f\xfd")):
		return "zstd"
	case bytes.HasPrefix(head, []byte("\xfd7zXZ\x00")):
		return "xz"
	case bytes.HasPrefix(head, []byte("BZh")) && bytes.Index(head, []byte("1AY&SY")) == 4:
		return "bzip2"
	}
	return ""
}

func isConverted(name string, head []byte) bool {
	encoding, err := htmlindex.Get(name)
	return err == nil && encoding != unicode.UTF8 || bytes.HasPrefix(head, []byte("\xff\xfe")) || bytes.HasPrefix(head, []byte("\xfe\xff"))
}

func textDecoder(name string) (transform.Transformer, error) {
	if name == "" {
		return unicode.BOMOverride(transform.Nop), nil
	}
	encoding, err := htmlindex.Get(name)
	if err != nil {
		return nil, fmt.Errorf("--encoding %q is unknown; try windows-1252, utf-16le, shift_jis or %s", name, Binary)
	}
	if encoding == unicode.UTF8 { // whose decoder would replace bad bytes in silence
		return textDecoder("")
	}
	return unicode.BOMOverride(encoding.NewDecoder()), nil
}

// lineLimit is the most bytes of a line with that start. It allows for the way in which the file spells the largest value.
func (o *Options) lineLimit(start []byte) int64 {
	switch {
	case o.Format == Lines:
		return 2 * bufferBytes
	case o.Format == LDB || o.Decode != nil:
		return 2 * rowBytes
	case o.Format == JSONL && bytes.Contains(start, []byte(base64Suffix+`"`)):
		return rowBytes / 3 * 4
	}
	return rowBytes
}

// hasMacLines goes by how the first line ends, since later ones may hold any bytes in quotes.
func hasMacLines(head []byte) bool {
	first, _, _ := bytes.Cut(head, []byte("\n"))
	if len(first) < len(head) {
		first = bytes.TrimRight(first, "\r")
	}
	return bytes.Contains(first, []byte("\r")) && bytes.Count(head, []byte("\r")) > bytes.Count(head, []byte("\n"))
}

// macLines reads a file whose lines end in a carriage return alone, as "CSV (Macintosh)" does.
type macLines struct{ io.Reader }

func (m macLines) Read(p []byte) (int, error) {
	n, err := m.Reader.Read(p)
	for i, c := range p[:n] {
		if c == '\r' {
			p[i] = '\n'
		}
	}
	return n, err
}

// head returns the start of what is still to be read.
func (l *lineReader) head() []byte {
	head, _ := l.in.Peek(bufferBytes)
	return head
}

// skip passes over n lines, whatever they hold.
func (l *lineReader) skip(n int) error {
	for range n {
		if _, err := l.next(); errors.Is(err, io.EOF) {
			break
		} else if err != nil && !IsBadRow(err) {
			return err
		}
	}
	return nil
}

// next returns a line with its line break, valid until the next call.
func (l *lineReader) next() (line []byte, err error) {
	if len(l.ahead) > 0 {
		end := cmp.Or(bytes.IndexByte(l.ahead, '\n')+1, len(l.ahead))
		line, l.ahead = l.ahead[:end], l.ahead[end:]
	} else if line, err = l.in.ReadSlice('\n'); errors.Is(err, bufio.ErrBufferFull) {
		line, err = l.gather(line, l.limit(line), func([]byte) bool { return false })
	}
	switch {
	case err == nil, errors.Is(err, io.EOF) && len(line) > 0:
		l.number++
		l.unended = line[len(line)-1] != '\n'
		return line, nil
	case errors.Is(err, io.EOF):
		return nil, io.EOF
	}
	return nil, atLine(l.number+1, err)
}

// atLine places an error that ends the reading.
func atLine(line int64, err error) error {
	if errors.Is(err, io.ErrUnexpectedEOF) {
		err = errors.New("the gzipped data is cut short")
	}
	return fmt.Errorf("line %d: %w", line, err)
}

// readToClosingQuote reads ahead to the line that leaves no quote open, unless that is more than limit bytes away.
func (l *lineReader) readToClosingQuote(limit int64) (err error) {
	open := true
	l.ahead, err = l.gather(nil, limit, func(piece []byte) bool {
		open = open != hasOddQuotes(piece)
		return open
	})
	switch {
	case errors.Is(err, io.EOF) && open:
		return errOpenQuote
	case errors.Is(err, io.EOF):
		return nil
	}
	return err
}

func hasOddQuotes(text []byte) bool { return bytes.Count(text, []byte(`"`))%2 == 1 }

// gather reads on from part, and shows each piece to more, until that is false at
// the end of a line. It goes through a temporary file, so that text past the
// limit never takes memory.
func (l *lineReader) gather(part []byte, limit int64, more func(piece []byte) bool) ([]byte, error) {
	spool, err := newSpool()
	if err != nil {
		return nil, err
	}
	defer spool.close()
	size, readErr := int64(0), bufio.ErrBufferFull
	for {
		if size += int64(len(part)); size > limit {
			return nil, errTooLong
		}
		if err := spool.add(part); err != nil {
			return nil, err
		}
		if goOn := more(part) && readErr == nil; !goOn && !errors.Is(readErr, bufio.ErrBufferFull) {
			break
		}
		part, readErr = l.in.ReadSlice('\n')
	}
	if more(nil) { // the input has ended too soon
		return nil, readErr
	}
	line, err := spool.readAll(size)
	if err != nil {
		return nil, err
	}
	return line, readErr
}

var errTooLong = fmt.Errorf("too long: the limit is %d KiB for a key and %d MiB for a value", batch.MaxKeyBytes>>10, batch.MaxValueBytes>>20)

// nextText returns the next line that is neither blank nor a comment, without its line break.
func (l *lineReader) nextText() ([]byte, error) {
	for {
		line, err := l.next()
		if err != nil {
			return nil, err
		}
		if line = bytes.TrimSuffix(line, []byte("\n")); !l.binary {
			line = bytes.TrimPrefix(bytes.TrimRight(line, "\r"), []byte(byteOrderMark))
		}
		if len(line) == 0 || !l.binary && isBlank(string(line)) || l.passComment(line) {
			continue
		}
		if err := l.checkText(line); err != nil {
			return nil, &BadRow{l.number, err}
		}
		return line, nil
	}
}

// passComment reports whether a line that would start a record is a comment, and counts it if not. The line is not empty.
func (l *lineReader) passComment(line []byte) bool {
	if len(l.comment) > 0 {
		return bytes.HasPrefix(line, l.comment)
	}
	l.records++
	if line[0] == '#' {
		l.hashed.addBytes(l.number, bytes.TrimRight(line, "\r\n"))
	}
	return false
}

// byteOrderMark also starts lines inside a file, where files were joined.
const byteOrderMark = "\ufeff"

// isBlank allows for the Ctrl-Z with which DOS programs end a file.
func isBlank(text string) bool {
	for _, c := range []byte(text) {
		if c != ' ' && c != '\t' && c != '\x1a' {
			return false
		}
	}
	return true
}

var (
	errNUL      = errors.New("this is not text: it holds a zero byte. For UTF-16 give --encoding utf-16le or utf-16be; to keep the bytes as they are, --encoding " + Binary)
	errEncoding = errors.New("this is not UTF-8. Name the file's encoding, as in --encoding windows-1252; to keep the bytes as they are, give --encoding " + Binary)
)

func (l *lineReader) checkText(line []byte) error {
	if l.binary {
		return nil
	}
	return checkText(line)
}

func checkText(text []byte) error {
	switch {
	case bytes.IndexByte(text, 0) >= 0:
		return errNUL
	case !utf8.Valid(text):
		return errEncoding
	}
	return nil
}
