package rows

import (
	"bytes"
	"encoding/csv"
	"fmt"
	"regexp"
)

// Encoder writes rows in one format, and counts those that the user should hear of.
type Encoder struct {
	Rows int64
	// Formulas is the cells that a spreadsheet would run.
	Formulas int64
	// NotText is the rows that are read back only with the encoding Binary.
	NotText int64
	// Blank is the rows that are not read back, since they look like empty lines.
	Blank int64
	// LostExpiries is the rows whose expiry the format has no place for.
	LostExpiries int64

	format    Format
	safeCells bool
	whole     *Columns // nil: the rows are keys and values
	out       bytes.Buffer
	csv       *csv.Writer
}

// NewEncoder returns an encoder. With safeCells, it puts an apostrophe before each formula in a table.
func NewEncoder(format Format, safeCells bool) *Encoder {
	e := &Encoder{format: format, safeCells: safeCells}
	e.csv = csv.NewWriter(&e.out)
	e.csv.Comma = format.delimiter()
	return e
}

// Header returns what stands before the rows. Like Encode's, the result is valid until the next call.
func (e *Encoder) Header() []byte {
	if !e.format.IsTable() {
		return nil
	}
	if e.whole != nil {
		return e.wholeHeader()
	}
	return e.record(keyField, valueField)
}

// Trailer returns what stands after the rows.
func (e *Encoder) Trailer() []byte {
	if e.format != LDB {
		return nil
	}
	return fmt.Appendf(nil, "%s%d\n", ldbTrailer, e.Rows)
}

// Encode returns a row's text.
func (e *Encoder) Encode(row Row) ([]byte, error) {
	e.Rows++
	if !row.Expiry.IsZero() && (e.format != JSONL || e.whole != nil) {
		e.LostExpiries++
	}
	if e.whole != nil {
		text, err := e.encodeWhole(row)
		if err != nil {
			return nil, notWhole(row.Key, err)
		}
		return text, nil
	}
	e.out.Reset()
	switch e.format {
	case JSONL:
		e.out.Write(appendJSONRow(e.out.AvailableBuffer(), row))
	case LDB:
		e.out.Write(appendLDBRow(e.out.AvailableBuffer(), row))
	case Lines:
		if bytes.ContainsAny(row.Key, "\r\n") {
			return nil, fmt.Errorf("the key %.60q holds a line break; give --escaped or --hex, or another --format", row.Key)
		}
		e.judge(row.Key, nil)
		e.out.Write(row.Key)
		e.out.WriteByte('\n')
	default:
		e.judge(row.Key, row.Value)
		return e.record(e.cell(row.Key), e.cell(row.Value)), nil
	}
	return e.out.Bytes(), nil
}

func (e *Encoder) judge(key, value []byte) {
	switch {
	case checkText(key) != nil || checkText(value) != nil || bytes.HasPrefix(key, []byte(byteOrderMark)):
		e.NotText++
	case isBlank(string(key)) && isBlank(string(value)):
		e.Blank++
	}
}

func (e *Encoder) record(cells ...string) []byte {
	e.out.Reset()
	_ = e.csv.Write(cells) // a bytes.Buffer never fails
	e.csv.Flush()
	return e.out.Bytes()
}

func (e *Encoder) cell(b []byte) string {
	if !isFormula(b) {
		return string(b)
	}
	if e.Formulas++; e.safeCells {
		return "'" + string(b)
	}
	return string(b)
}

var signedNumber = regexp.MustCompile(`^[+-][0-9]*\.?[0-9]+([eE][+-]?[0-9]+)?$`)

// isFormula looks past leading white space, which some spreadsheets drop.
func isFormula(cell []byte) bool {
	cell = bytes.TrimSpace(cell)
	return len(cell) > 1 && bytes.ContainsAny(cell[:1], "=+-@") && !signedNumber.Match(cell)
}
