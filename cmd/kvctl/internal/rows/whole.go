package rows

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"unicode/utf8"
)

// maxColumns is what a spreadsheet holds. It bounds the memory for objects whose names are data.
const maxColumns = 16384

// Columns is the names of the fields of whole rows, in the order in which they first appear.
type Columns struct {
	names  []string
	places map[string]int
}

// Add takes in the fields of a row that was stored whole.
func (c *Columns) Add(row Row) error {
	cells, err := cellsOf(row.Value)
	if err != nil {
		return notWhole(row.Key, err)
	}
	if c.places == nil {
		c.places = map[string]int{}
	}
	for _, cell := range cells {
		if _, known := c.places[cell.name]; !known {
			c.places[cell.name] = len(c.names)
			c.names = append(c.names, cell.name)
		}
	}
	if len(c.names) > maxColumns {
		return fmt.Errorf("the rows have over %d different fields, too many for a table; give --format jsonl", maxColumns)
	}
	return nil
}

// arrange returns a row's cell for each column. A field that it lacks is empty.
func (c *Columns) arrange(value []byte) ([]string, error) {
	cells, err := cellsOf(value)
	if err != nil {
		return nil, err
	}
	texts, taken := make([]string, len(c.names)), make([]bool, len(c.names))
	for _, cell := range cells {
		place, known := c.places[cell.name]
		switch {
		case !known:
			return nil, fmt.Errorf("the field %.40q has no column", cell.name)
		case taken[place]:
			return nil, fmt.Errorf("two fields are named %.40q", cell.name)
		}
		texts[place], taken[place] = cell.text, true
	}
	return texts, nil
}

type namedCell struct{ name, text string }

// cellsOf returns the fields of an object in their order.
func cellsOf(value []byte) (cells []namedCell, err error) {
	if err := checkObject(value); err != nil {
		return nil, err
	}
	decoder := json.NewDecoder(bytes.NewReader(value))
	if _, err := decoder.Token(); err != nil {
		return nil, err
	}
	var raw json.RawMessage
	for decoder.More() {
		token, err := decoder.Token()
		if err != nil {
			return nil, err
		}
		if err := decoder.Decode(&raw); err != nil {
			return nil, err
		}
		text, err := cellText(raw)
		if err != nil {
			return nil, err
		}
		name, _ := token.(string) // every name in valid JSON is one
		cells = append(cells, namedCell{name, text})
	}
	return cells, nil
}

// cellText returns a string's content, nothing for null, and any other JSON as it is written, so that no number is retyped.
func cellText(raw json.RawMessage) (string, error) {
	switch raw[0] {
	case '"':
		return stringOf(raw)
	case 'n':
		return "", nil
	}
	return string(raw), nil
}

func checkObject(value []byte) error {
	if !bytes.HasPrefix(bytes.TrimSpace(value), []byte("{")) || !utf8.Valid(value) || !json.Valid(value) {
		return errors.New("it is not a JSON object")
	}
	return nil
}

func notWhole(key []byte, cause error) error {
	return fmt.Errorf("the value of %.60q cannot be written as a row: %w. Choose the rows with --prefix or --bucket, or leave out --rows", key, cause)
}

// WriteWholeRows makes e write each value, a JSON object, as a row of its own.
// The format must be JSONL, or a table whose rows have all been added to columns.
func (e *Encoder) WriteWholeRows(columns *Columns) { e.whole = columns }

func (e *Encoder) wholeHeader() []byte {
	if len(e.whole.names) == 0 {
		return nil
	}
	return e.record(e.guardAll(slices.Clone(e.whole.names))...)
}

func (e *Encoder) encodeWhole(row Row) ([]byte, error) {
	if e.format == JSONL {
		return e.objectLine(row.Value)
	}
	cells, err := e.whole.arrange(row.Value)
	if err != nil {
		return nil, err
	}
	switch {
	case slices.ContainsFunc(cells, func(cell string) bool { return checkText([]byte(cell)) != nil }):
		e.NotText++
	case filled(cells) == 0:
		e.Blank++
	}
	return e.record(e.guardAll(cells)...), nil
}

// objectLine keeps an object's bytes, unless they take several lines.
func (e *Encoder) objectLine(value []byte) ([]byte, error) {
	if err := checkObject(value); err != nil {
		return nil, err
	}
	e.out.Reset()
	if !bytes.ContainsAny(value, "\r\n") {
		e.out.Write(value)
	} else if err := json.Compact(&e.out, value); err != nil {
		return nil, err
	}
	e.out.WriteByte('\n')
	return e.out.Bytes(), nil
}

func (e *Encoder) guardAll(cells []string) []string {
	for i, cell := range cells {
		cells[i] = e.cell([]byte(cell))
	}
	return cells
}
