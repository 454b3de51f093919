package rows

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
	"unicode/utf8"
)

// The fields of an exported row. Bytes that are not text go in a field whose name ends in base64Suffix.
const (
	keyField     = "key"
	valueField   = "value"
	expiryField  = "expires"
	base64Suffix = "_base64"
)

// The longest key and value that are written as strings. Escapes could make a
// longer value too long a line to read back, and a longer key could push the
// value's name out of the start that lineLimit sees.
const (
	maxKeyStringBytes   = 32 << 10
	maxValueStringBytes = 32 << 20
)

func appendJSONRow(dst []byte, row Row) []byte {
	return append(appendRowFields(append(dst, '{'), row.Key, row.Value, row.Expiry), "}\n"...)
}

func appendRowFields(dst, key, value []byte, expiry time.Time) []byte {
	dst = appendField(dst, keyField, key, maxKeyStringBytes)
	dst = appendField(append(dst, ','), valueField, value, maxValueStringBytes)
	if !expiry.IsZero() {
		dst = append(expiry.UTC().AppendFormat(append(dst, `,"`+expiryField+`":"`...), time.RFC3339Nano), '"')
	}
	return dst
}

func appendField(dst []byte, name string, b []byte, maxStringBytes int) []byte {
	dst = append(append(dst, '"'), name...)
	if len(b) <= maxStringBytes && utf8.Valid(b) {
		return appendString(append(dst, `":`...), string(b))
	}
	return append(base64.StdEncoding.AppendEncode(append(dst, base64Suffix+`":"`...), b), '"')
}

// appendString appends valid UTF-8 as a JSON string.
func appendString(dst []byte, text string) []byte {
	if !mayNeedEscapes(text) {
		return append(append(append(dst, '"'), text...), '"')
	}
	out := bytes.NewBuffer(dst)
	e := json.NewEncoder(out)
	e.SetEscapeHTML(false)
	_ = e.Encode(text) // a string always encodes
	return bytes.TrimSuffix(out.Bytes(), []byte("\n"))
}

func mayNeedEscapes(text string) bool {
	for i, c := range []byte(text) {
		if c < ' ' || c == '"' || c == '\\' || c == "\u2028"[0] && (strings.HasPrefix(text[i:], "\u2028") || strings.HasPrefix(text[i:], "\u2029")) {
			return true
		}
	}
	return false
}

// jsonParser reads JSON Lines.
type jsonParser struct {
	lines  *lineReader
	opts   *Options
	fields map[string]json.RawMessage
}

func (p *jsonParser) next() (Row, int64, error) {
	line, err := p.lines.nextText()
	if err != nil {
		return Row{}, 0, err
	}
	row, err := p.parse(bytes.TrimSpace(line))
	if err != nil {
		err = &BadRow{p.lines.number, err}
	}
	return row, p.lines.number, err
}

func (p *jsonParser) parse(line []byte) (row Row, err error) {
	const shape = "each line must be one whole JSON object. For an array or indented JSON, jq -c makes it so"
	if !bytes.HasPrefix(line, []byte("{")) {
		return row, errors.New(shape)
	}
	clear(p.fields)
	if err := json.Unmarshal(line, &p.fields); err != nil {
		return row, fmt.Errorf("%w; %s", err, shape)
	}
	if p.opts.Key == "" && p.opts.Value == "" {
		return p.exported()
	}
	key, err := p.field(cmp.Or(p.opts.Key, keyField))
	if err != nil {
		return row, err
	}
	if strings.IndexByte("n{[", key[0]) >= 0 || string(key) == `""` {
		return row, fmt.Errorf("the key's field is %.20s; it must be text or a number", key)
	}
	if row.Key, err = p.bytesOf(key); err != nil || p.opts.Value == "" {
		row.Value = line
		return row, err
	}
	value, err := p.field(p.opts.Value)
	if err == nil {
		row.Value, err = p.bytesOf(value)
	}
	return row, err
}

func (p *jsonParser) field(name string) (json.RawMessage, error) {
	if raw, ok := p.fields[name]; ok {
		return raw, nil
	}
	names := p.names()
	i, err := find(names, name, "field")
	if err != nil {
		return nil, err
	}
	return p.fields[names[i]], nil
}

func (p *jsonParser) names() []string { return slices.Sorted(maps.Keys(p.fields)) }

// exported reads a row that appendJSONRow might have written.
func (p *jsonParser) exported() (row Row, err error) {
	var keys, values, others int
	for name, raw := range p.fields {
		switch name {
		case keyField:
			keys++
			row.Key, err = p.bytesOf(raw)
		case keyField + base64Suffix:
			keys++
			err = json.Unmarshal(raw, &row.Key)
		case valueField:
			values++
			row.Value, err = p.bytesOf(raw)
		case valueField + base64Suffix:
			values++
			err = json.Unmarshal(raw, &row.Value)
		case expiryField:
			err = json.Unmarshal(raw, &row.Expiry)
		default:
			others++
		}
		if err != nil {
			return row, fmt.Errorf("field %q: %w", name, err)
		}
	}
	if keys != 1 || values != 1 || others > 0 {
		return row, fmt.Errorf(`name the key's field with --key; the fields are %s, where an export has "key" and "value"`, listNames(p.names()))
	}
	if string(p.fields[keyField]) == "null" || string(p.fields[keyField+base64Suffix]) == "null" {
		return row, errors.New("the key is null")
	}
	return row, nil
}

// bytesOf returns a string's content, and any other JSON as it is written, so that no number is retyped.
func (p *jsonParser) bytesOf(raw json.RawMessage) ([]byte, error) {
	if raw[0] != '"' {
		return raw, nil
	}
	text := string(raw[1 : len(raw)-1])
	if bytes.IndexByte(raw, '\\') >= 0 {
		if err := json.Unmarshal(raw, &text); err != nil {
			return nil, err
		}
		// Package json puts U+FFFD in the place of what it cannot decode.
		if got := strings.Count(text, "\ufffd"); got > 0 && got > bytes.Count(raw, []byte("\ufffd"))+bytes.Count(bytes.ToLower(raw), []byte(`\ufffd`)) {
			return nil, errors.New("a string holds half of a surrogate pair, or other bytes that are not text")
		}
	}
	return p.opts.decode(nil, text)
}
