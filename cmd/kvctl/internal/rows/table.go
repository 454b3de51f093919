package rows

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode/utf8"
)

// wholeRow stands for the value's column when the value is the row as JSON.
const wholeRow = -1

// ShortRows says what becomes of a row that lacks its last cells.
type ShortRows int

// The choices.
const (
	PadAndNote  ShortRows = iota // the missing cells are empty, and the user hears of it
	Pad                          // the same, in silence
	RefuseShort                  // it is a bad row
)

// tableParser reads CSV and TSV.
type tableParser struct {
	cells *cellReader
	opts  *Options
	names []string
	keys  []int
	value int
	// pairs says that the table is just keys and values, as an export is. Any row then counts.
	pairs bool
	// padded says that the first row has a space after a delimiter, and that the user has not yet heard of one in a row.
	padded bool
	// lazy says that a stray quote may join lines, and that the user has not yet heard of a row of several.
	lazy   bool
	labels [][]byte // each column's "name": in JSON
	row    Row

	parts         [][]byte // of the row's key
	joiner        keyJoiner
	quotes        quoteWatch
	short, spaced doubt
}

func newTableParser(lines *lineReader, opts *Options) (parser, error) {
	p := &tableParser{opts: opts, lazy: opts.Quotes == LazyQuotes, joiner: newKeyJoiner(opts)}
	if opts.NoHeader {
		p.cells = newCellReader(lines, cmp.Or(opts.Delimiter, opts.Format.delimiter()), opts)
		return p, nil
	}
	h, err := findHeader(lines, opts)
	if errors.Is(err, io.EOF) {
		return &keyParser{lines: lines, opts: opts}, nil // which finds no more than we did
	} else if err != nil {
		return nil, err
	}
	p.cells = newCellReader(lines, h.delimiter, opts)
	for range h.above + 1 {
		if h.names, err = p.cells.next(); err != nil && !IsBadRow(err) {
			return nil, err
		}
	}
	if h.above > 0 {
		opts.Note("the header is on line %d; what stands above it is left out", p.cells.start)
	}
	for len(h.names) > 0 && isBlank(h.names[len(h.names)-1]) {
		h.names = h.names[:len(h.names)-1]
	}
	lines.records, lines.hashed = 0, doubt{} // no title or header is taken for a row
	p.quotes.headerQuoted = len(p.cells.firstLine) > 0
	p.padded = slices.ContainsFunc(h.names, startsWithSpace)
	return p, p.chooseColumns(columnNames(h.names), keyField, valueField)
}

// chooseColumns takes the names that the key and the value have when the user gives none.
func (p *tableParser) chooseColumns(names []string, key, value string) (err error) {
	p.names, p.value = names, wholeRow
	for _, name := range keyNames(names, cmp.Or(p.opts.Key, key)) {
		place, err := find(names, name, "column")
		if err != nil {
			return err
		}
		p.keys = append(p.keys, place)
	}
	p.parts = make([][]byte, len(p.keys))
	if p.opts.KeysOnly {
		return nil
	}
	values := matches(names, value)
	isPair := len(names) == 2 && len(values) == 1 && values[0] != p.keys[0]
	p.pairs = isPair && p.opts.Key == "" && p.opts.Value == ""
	if p.pairs || p.opts.Value != "" {
		p.value, err = find(names, cmp.Or(p.opts.Value, value), "column")
		return err
	}
	seen := map[string]bool{}
	for _, name := range names {
		if seen[name] {
			return fmt.Errorf("two columns are named %q, so a row cannot be stored as JSON; rename one, or give --value", name)
		}
		seen[name] = true
		p.labels = append(p.labels, append(appendString(nil, name), ':'))
	}
	return nil
}

func (p *tableParser) next() (Row, int64, error) {
	cells, err := p.cells.next()
	if err == nil && p.names == nil {
		err = p.startWithoutHeader(cells)
	}
	if err != nil {
		return Row{}, 0, err
	}
	if err := p.fill(cells); err != nil {
		return Row{}, 0, rowError(p.cells.start, err)
	}
	if p.opts.Quotes == "" && len(p.cells.firstLine) > 0 {
		p.quotes.judge(cells, len(p.names), p.cells)
	}
	if p.padded && slices.ContainsFunc(cells, startsWithSpace) {
		p.padded = false
		p.opts.Note("line %d has a space before a cell, and such spaces are kept; --trim drops them", p.cells.start)
	}
	if end := p.cells.lines.number; p.lazy && end > p.cells.start {
		p.lazy = false
		p.opts.Note("lines %d to %d are one row, since a cell starts with a quote; if quotes are plain text in this file, give --quotes none", p.cells.start, end)
	}
	return p.row, p.cells.start, nil
}

func startsWithSpace(cell string) bool { return strings.HasPrefix(cell, " ") }

func (p *tableParser) summarize() {
	p.quotes.summarize(p.opts)
	p.short.report(p.opts, "the last cells are missing", "They are taken as empty; --pad says that this is right, and --skip-bad leaves such rows out")
	reportSpacedKeys(&p.spaced, p.opts)
	p.joiner.summarize()
}

// startWithoutHeader takes the columns from the options, or else their number from the first row.
func (p *tableParser) startWithoutHeader(first []string) error {
	if err := p.checkDelimiter(first); err != nil {
		return err
	}
	p.padded = slices.ContainsFunc(first[1:], startsWithSpace)
	if p.opts.Columns != nil {
		names := columnNames(p.opts.Columns)
		if len(matches(names, keyField)) > 0 {
			return p.chooseColumns(names, keyField, valueField)
		}
		return p.chooseColumns(names, names[0], valueField)
	}
	return p.chooseColumns(columnNames(make([]string, len(first))), "1", "2")
}

// checkDelimiter is for a table with no header to prove its delimiter: no other may split the first row as often.
func (p *tableParser) checkDelimiter(first []string) error {
	if p.opts.Delimiter != 0 {
		return nil
	}
	text := strings.Join(first, "")
	for _, other := range ";\t,|" {
		n := strings.Count(text, string(other))
		switch {
		case n > 0 && len(first) == 1:
			return fmt.Errorf("the first row is one cell; if %q sets its columns apart, give it as --delimiter", other)
		case n > 0 && n >= len(first)-1 && string(other) != p.cells.delimiter && p.cells.delimiter != "\t":
			p.opts.Note("the rows are split at %q; if %q sets the columns apart, give it as --delimiter", p.cells.delimiter, other)
			return nil
		}
	}
	return nil
}

// fit returns a row with a cell for each column.
func (p *tableParser) fit(cells []string) ([]string, error) {
	switch width := len(p.names); {
	case len(cells) < width:
		return p.pad(cells, width)
	case filled(cells[width:]) == 0:
		return cells[:width], nil
	case p.opts.NoHeader && p.opts.Columns == nil:
		return nil, fmt.Errorf("the row has %d cells, where the first row has %d; name all the columns with --columns, or put quotes around a cell that holds %q", len(cells), width, p.cells.delimiter)
	default:
		return nil, fmt.Errorf("the row has %d cells for %d columns; a cell that holds %q needs quotes", len(cells), width, p.cells.delimiter)
	}
}

// pad fills a short row up, unless it may be short by accident and the user has not said that it is right.
func (p *tableParser) pad(cells []string, width int) ([]string, error) {
	const short = "the row ends after %d of %d columns%s; to take the rest as empty, give --pad"
	switch lines := p.cells.lines; {
	case p.opts.ShortRows == Pad:
	case lines.number > p.cells.start:
		return nil, fmt.Errorf(short, len(cells), width, ", and a quote joins several lines in it. If quotes are plain text in this file, give --quotes none")
	case lines.unended:
		return nil, fmt.Errorf(short, len(cells), width, ", with no line break, so the file may be cut short")
	case p.opts.ShortRows == RefuseShort:
		return nil, fmt.Errorf(short, len(cells), width, "")
	}
	return append(cells, make([]string, width-len(cells))...), nil
}

// fill makes p.row of a row's cells.
func (p *tableParser) fill(given []string) error {
	cells, err := p.fit(given)
	if err != nil {
		return err
	}
	if len(cells) > 1 && !p.pairs && !p.opts.NoHeader && slices.Equal(cells, p.names) {
		return errors.New("the row repeats the header")
	}
	if err := p.fillKey(cells); err != nil {
		return err
	}
	if len(given) < len(cells) && p.opts.ShortRows == PadAndNote {
		p.short.add(p.cells.start, strings.Join(given, p.cells.delimiter))
	}
	if p.opts.KeysOnly {
		return nil
	}
	return p.fillValue(cells)
}

func (p *tableParser) fillKey(cells []string) (err error) {
	spaced := false
	for i, place := range p.keys {
		cell := cells[place]
		if !p.pairs && isBlank(cell) {
			return fmt.Errorf("the key's column, %q, is empty", p.names[place])
		}
		spaced = spaced || len(strings.TrimSpace(cell)) < len(cell)
		p.parts[i], err = p.opts.decode(p.parts[i][:0], cell)
		if err != nil {
			return err
		}
	}
	p.row.Key, err = p.joiner.join(p.parts, p.cells.start)
	if spaced && err == nil {
		p.spaced.addBytes(p.cells.start, p.row.Key)
	}
	return err
}

func (p *tableParser) fillValue(cells []string) (err error) {
	if p.value != wholeRow {
		p.row.Value, err = p.opts.decode(p.row.Value[:0], cells[p.value])
		return err
	}
	object := append(p.row.Value[:0], '{')
	for i, label := range p.labels {
		if p.cells.lines.binary && !utf8.ValidString(cells[i]) {
			return fmt.Errorf("column %q is not UTF-8, so the row cannot be stored as JSON; give --value", p.names[i])
		}
		object = append(appendString(append(object, label...), cells[i]), ',')
	}
	object[len(object)-1] = '}'
	p.row.Value = object
	return nil
}
