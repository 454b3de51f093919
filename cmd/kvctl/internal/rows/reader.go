package rows

import (
	"bytes"
	"io"

	"github.com/tamisdb/tamis/internal/batch"
)

// Options says how to read a file. The zero value of each field but Format is its default.
type Options struct {
	Format Format
	// Key and Value name columns or fields. With neither, the file must be as an
	// Encoder writes it, or have a column named "key". With no Value, a row's
	// value is the whole row as JSON. A name that none has may be a path to a
	// nested field, as in user.id, and Key may list several with commas.
	Key, Value string
	// KeySeparator joins the parts of a key. Only nil means DefaultSeparator.
	KeySeparator []byte
	// KeysOnly says that no value is needed.
	KeysOnly bool
	// Encoding is a name from the WHATWG's list, or Binary. A byte-order mark overrides the former.
	Encoding string
	// Skip is the number of lines to pass over first.
	Skip int
	// Comment starts the lines to pass over.
	Comment string
	// Trim says that spaces around a cell, a line of Lines, or a key in JSON are not data.
	Trim bool
	// Decode, if set, turns the text of a key or value into its bytes.
	Decode func(text string) ([]byte, error)
	// KeyPrefix goes before each key.
	KeyPrefix []byte
	// Note hears what was made of the file, where the user may want to know.
	Note func(format string, args ...any)

	// SurelyLines says that the user chose Lines, and need not hear that the file looks like something else.
	SurelyLines bool
	// Array names the field of a JSON document that holds the rows, in the way that Key names one.
	Array string

	// For CSV and TSV only.
	Delimiter rune     // 0: the usual one that sets the key's column apart in the header
	NoHeader  bool     // the columns are named 1, 2, ...
	Columns   []string // with NoHeader, their names instead
	Quotes    Quotes   // "": StandardQuotes, with a note where they may be plain text
	ShortRows ShortRows
}

// parser is one format's way to read.
type parser interface {
	// next returns a row and the line that it starts on.
	next() (row Row, line int64, err error)
	// summarize notes the doubts about the rows so far.
	summarize()
}

// Reader reads the rows of one file.
type Reader struct {
	parser parser
	lines  *lineReader
	opts   *Options
	// mayHaveLost says that the user is still to hear of a character that stands for unreadable bytes.
	mayHaveLost bool

	key            []byte // starts with KeyPrefix
	keyPrefixBytes int
}

// NewReader reads r, which may be gzipped, as far as its first row.
func NewReader(r io.Reader, opts Options) (*Reader, error) {
	if opts.Note == nil {
		opts.Note = func(string, ...any) {}
	}
	lines, err := newLineReader(r, &opts)
	if err != nil {
		return nil, err
	}
	reader := &Reader{lines: lines, opts: &opts, mayHaveLost: lines.converted, key: bytes.Clone(opts.KeyPrefix), keyPrefixBytes: len(opts.KeyPrefix)}
	switch opts.Format {
	case CSV, TSV:
		reader.parser, err = newTableParser(lines, &opts)
	case JSONL:
		reader.parser, err = newJSONParser(lines, &opts)
	case Lines:
		reader.parser = &keyParser{lines: lines, opts: &opts}
	case LDB:
		reader.parser = &ldbParser{lines: lines, opts: &opts}
	}
	if err != nil {
		return nil, err
	}
	return reader, nil
}

// Next returns the next row, which is valid until the next call, or io.EOF.
// After an error that is not a *BadRow, it must not be called again.
func (r *Reader) Next() (Row, error) {
	row, line, err := r.parser.next()
	if err != nil {
		return Row{}, err
	}
	if r.keyPrefixBytes > 0 {
		r.key = append(r.key[:r.keyPrefixBytes], row.Key...)
		row.Key = r.key
	}
	op := batch.Op{Kind: batch.Put, Key: row.Key, Value: row.Value}
	if err := op.Check(); err != nil {
		return Row{}, &BadRow{line, err}
	}
	if lost := []byte("\ufffd"); r.mayHaveLost && (bytes.Contains(row.Key, lost) || bytes.Contains(row.Value, lost)) {
		r.mayHaveLost = false
		r.opts.Note("line %d has U+FFFD, which may stand for bytes that are not of the file's encoding; see --encoding", line)
	}
	return row, nil
}

// Summarize notes what may have been misread. Call it once, when the reading has ended for any reason.
func (r *Reader) Summarize() {
	// Where every line starts with #, as in a list of colours, none is a comment.
	if hashed := r.lines.hashed; hashed.count > 0 && (hashed.count < r.lines.records || hashed.count == 1) {
		hashed.report(r.opts, "what looks like a comment is taken for a row", "To pass over such lines, give --comment '#'")
	}
	r.parser.summarize()
}

// Line returns the number of the last line of the last row.
func (r *Reader) Line() int64 { return r.lines.number }

// decode appends the bytes that text stands for.
func (o *Options) decode(dst []byte, text string) ([]byte, error) {
	if o.Decode == nil {
		return append(dst, text...), nil
	}
	return o.Decode(text)
}
