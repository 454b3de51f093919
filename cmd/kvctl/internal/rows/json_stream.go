package rows

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"
)

// documentStart matches an array of objects, or an indented object. Neither can start JSON Lines.
var documentStart = regexp.MustCompile(`^\s*(\[\s*\{|\[\s*\]\s*$|\{[ \t\r]*\n\s*[^\s{])`)

// jsonStream yields the values of JSON that is not laid out in lines: the elements of
// each outermost array, and each value outside one. It holds one value at a time.
type jsonStream struct {
	lines   *lineReader
	decoder *json.Decoder
	// field names the array in each outermost object, if that is where the rows are.
	field string

	inObject, inArray, fieldFound bool
	midLine                       bool
	size                          int64 // read for the current value
	raw                           json.RawMessage
	compact                       bytes.Buffer
}

func newJSONStream(lines *lineReader, field string) *jsonStream {
	s := &jsonStream{lines: lines, field: field}
	s.decoder = json.NewDecoder(s)
	return s
}

// next returns a value without its indentation, valid until the next call, and the line that it starts on.
func (s *jsonStream) next() ([]byte, int64, error) {
	err := s.seekValue()
	if err == nil {
		err = s.decoder.Decode(&s.raw)
	}
	if err != nil {
		return nil, 0, s.explain(err)
	}
	line := s.lines.number - int64(bytes.Count(s.raw, []byte("\n")))
	if err := s.lines.checkText(s.raw); err != nil {
		return nil, 0, &BadRow{line, err}
	}
	s.compact.Reset()
	err = json.Compact(&s.compact, s.raw)
	return s.compact.Bytes(), line, err
}

// seekValue passes over what stands between rows.
func (s *jsonStream) seekValue() (err error) {
	for err == nil {
		s.size = 0
		more := s.decoder.More()
		switch {
		case !more:
			err = s.leave()
		case s.inArray:
			return nil
		case s.inObject:
			err = s.enterField()
		case s.nextByte() == '[':
			s.inArray = true
			_, err = s.decoder.Token()
		case s.nextByte() == '{' && s.field != "":
			s.inObject, s.fieldFound = true, false
			_, err = s.decoder.Token()
		default:
			return nil
		}
	}
	return err
}

// nextByte returns the byte that More has found.
func (s *jsonStream) nextByte() byte {
	var b [1]byte
	_, _ = s.decoder.Buffered().Read(b[:]) // it is in memory
	return b[0]
}

// leave reads the end of an array, of an object, or of the file.
func (s *jsonStream) leave() error {
	if _, err := s.decoder.Token(); err != nil {
		return err
	}
	if s.inArray {
		s.inArray = false
		return nil
	}
	s.inObject = false
	if !s.fieldFound {
		return fmt.Errorf("--array: the object has no field named %q", s.field)
	}
	return nil
}

// enterField goes into the rows' array, or passes over another field.
func (s *jsonStream) enterField() error {
	name, err := s.decoder.Token()
	if err != nil {
		return err
	}
	if name != s.field {
		return s.decoder.Decode(&s.raw)
	}
	start, err := s.decoder.Token()
	if err != nil {
		return err
	}
	if start != json.Delim('[') {
		return fmt.Errorf("--array: the field %q is not an array", s.field)
	}
	s.inArray, s.fieldFound = true, true
	return nil
}

var errCutJSON = errors.New("the JSON is cut short")

// explain places an error. None spoils just one row, since the next cannot be found.
func (s *jsonStream) explain(err error) error {
	_, malformed := errors.AsType[*json.SyntaxError](err)
	switch {
	case errors.Is(err, io.EOF) && !s.inArray && !s.inObject:
		return io.EOF
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		err = errCutJSON
	case malformed:
		// The decoder's own offset does not count from a known place.
		rest, _ := io.ReadAll(s.decoder.Buffered())
		err = cmp.Or(notANumber(rest, json.Unmarshal(rest, &s.raw)), fmt.Errorf("this is not JSON: %w", err))
	}
	return atLine(s.lines.number, err)
}

// Read hands the decoder no more than a line at a time, so that the line numbers and the limit hold.
func (s *jsonStream) Read(p []byte) (int, error) {
	if s.size > rowBytes {
		return 0, fmt.Errorf("a JSON value is %w. If it holds the rows in a field, name that with --array", errTooLong)
	}
	in := s.lines.in
	if _, err := in.Peek(1); err != nil {
		return 0, err
	}
	if rest, _ := in.Peek(2); string(rest) == "\x1a" { // the Ctrl-Z with which DOS programs end a file
		return 0, io.EOF
	}
	piece, _ := in.Peek(min(len(p), in.Buffered()))
	end := bytes.IndexByte(piece, '\n')
	if end >= 0 {
		piece = piece[:end+1]
	}
	if !s.midLine {
		s.lines.number++
	}
	s.midLine = end < 0
	s.size += int64(len(piece))
	return in.Read(p[:len(piece)])
}

// notANumber explains err if it comes from a word that Python and JavaScript write for some floats. Else it is nil.
func notANumber(text []byte, err error) error {
	syntax, ok := errors.AsType[*json.SyntaxError](err)
	if !ok || syntax.Offset < 1 {
		return nil
	}
	rest := string(text[syntax.Offset-1:])
	for _, word := range []string{"NaN", "Infinity"} {
		if strings.HasPrefix(rest, word) {
			return fmt.Errorf("%s is not JSON; write it as null, or in quotes", word)
		}
	}
	return nil
}
