package rows

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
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

// jsonParser reads JSON Lines, arrays of objects, and indented objects.
type jsonParser struct {
	lines  *lineReader
	stream *jsonStream // nil for JSON Lines
	opts   *Options
	fields object

	key      string
	keyParts []string
	parts    [][]byte // of the row's key
	joiner   keyJoiner

	expiring, spaced doubt
	// keySpaced says that a part of the row's key keeps spaces around it.
	keySpaced bool
}

func newJSONParser(lines *lineReader, opts *Options) (parser, error) {
	for opts.Comment != "" && bytes.HasPrefix(lines.head(), lines.comment) { // they would hide the start of a document
		if err := lines.skip(1); err != nil {
			return nil, err
		}
	}
	key := cmp.Or(opts.Key, keyField)
	p := &jsonParser{lines: lines, opts: opts, key: key, keyParts: keyParts(key), joiner: newKeyJoiner(opts)}
	if opts.Array != "" || documentStart.Match(lines.head()) {
		p.stream = newJSONStream(lines, opts.Array)
	}
	return p, nil
}

func (p *jsonParser) next() (Row, int64, error) {
	text, line, err := p.nextValue()
	if err != nil {
		return Row{}, 0, err
	}
	p.keySpaced = false
	row, err := p.parse(text, line)
	if err != nil {
		return Row{}, 0, rowError(line, err)
	}
	if p.keySpaced {
		p.spaced.addBytes(line, row.Key)
	}
	return row, line, nil
}

func (p *jsonParser) nextValue() ([]byte, int64, error) {
	if p.stream != nil {
		return p.stream.next()
	}
	text, err := p.lines.nextText()
	return bytes.TrimSpace(text), p.lines.number, err
}

func (p *jsonParser) summarize() {
	p.expiring.report(p.opts, `the field "expires" is not made the key's expiry`, "To keep the expiries of an export, give neither --key nor --value")
	reportSpacedKeys(&p.spaced, p.opts)
	p.joiner.summarize()
}

func (p *jsonParser) parse(text []byte, line int64) (row Row, err error) {
	if err := p.readFields(text); err != nil {
		return row, err
	}
	if p.opts.Key == "" && p.opts.Value == "" {
		return p.exported()
	}
	row.Key, err = p.joinKey(line)
	if err != nil {
		return row, err
	}
	if strings.EqualFold(p.key, keyField) && !p.opts.KeysOnly && p.opts.Value != expiryField && p.fields[expiryField] != nil {
		p.expiring.addBytes(line, row.Key)
	}
	if p.opts.Value == "" {
		row.Value = text
		return row, nil
	}
	value, err := p.fields.field(p.opts.Value)
	if err != nil {
		return row, err
	}
	row.Value, err = p.bytesOf(value)
	return row, err
}

func (p *jsonParser) readFields(text []byte) error {
	const shape = "each line must be one whole JSON object, unless the file is an array of objects"
	isObject := bytes.HasPrefix(text, []byte("{"))
	switch {
	case !isObject && p.stream != nil:
		return fmt.Errorf("a row must be a JSON object, not %.40q", text)
	case !isObject:
		return errors.New(shape + ". To pass over other lines, see --comment and --skip")
	}
	clear(p.fields)
	if err := json.Unmarshal(text, &p.fields); err != nil {
		return cmp.Or(notANumber(text, err), fmt.Errorf("%w; %s", err, shape))
	}
	return nil
}

func (p *jsonParser) joinKey(line int64) ([]byte, error) {
	names := p.keyParts
	if len(names) > 1 {
		names = keyNames(p.fields.names(), p.key)
	}
	p.parts = p.parts[:0]
	for _, name := range names {
		raw, err := p.fields.field(name)
		if err != nil {
			return nil, p.fields.withArrayAdvice(err)
		}
		part, err := p.keyOf(raw)
		if err != nil {
			return nil, err
		}
		if strings.IndexByte("n{[", raw[0]) >= 0 || string(raw) == `""` || p.opts.Trim && len(part) == 0 {
			return nil, fmt.Errorf("the key's field, %q, is %.20s; it must be text or a number", name, raw)
		}
		p.parts = append(p.parts, part)
	}
	return p.joiner.join(p.parts, line)
}

// exported reads a row that appendJSONRow might have written.
func (p *jsonParser) exported() (row Row, err error) {
	var keys, values, others int
	for name, raw := range p.fields {
		switch name {
		case keyField:
			keys++
			row.Key, err = p.keyOf(raw)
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
		err = fmt.Errorf(`name the key's field with --key; the fields are %s, where an export has "key" and "value"`, listNames(p.fields.names()))
		return row, p.fields.withArrayAdvice(err)
	}
	if string(p.fields[keyField]) == "null" || string(p.fields[keyField+base64Suffix]) == "null" {
		return row, errors.New("the key is null")
	}
	return row, nil
}

// keyOf is bytesOf for a key or a part of one, whose spaces are dropped or noted.
func (p *jsonParser) keyOf(raw json.RawMessage) ([]byte, error) {
	if raw[0] != '"' {
		return raw, nil
	}
	text, err := stringOf(raw)
	if err != nil {
		return nil, err
	}
	trimmed := strings.TrimSpace(text)
	if p.opts.Trim {
		text = trimmed
	}
	if text != trimmed {
		p.keySpaced = true
	}
	return p.opts.decode(nil, text)
}

// bytesOf returns a string's content, and any other JSON as it is written, so that no number is retyped.
func (p *jsonParser) bytesOf(raw json.RawMessage) ([]byte, error) {
	if raw[0] != '"' {
		return raw, nil
	}
	if p.opts.Decode == nil && !holds(raw, '\\') {
		return raw[1 : len(raw)-1], nil
	}
	text, err := stringOf(raw)
	if err != nil {
		return nil, err
	}
	return p.opts.decode(nil, text)
}
