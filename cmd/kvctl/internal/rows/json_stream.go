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
	// field is the name or path of the array in each outermost object, if that is where the rows are.
	field string

	open []container // those that the decoder is inside, the outermost first
	// found is the array that field has led to in this object, as the file spells it.
	found string
	// notArray is a field that has the right name, but holds something else.
	notArray string

	midLine bool
	size    int64 // read for the current value
	raw     json.RawMessage
	compact bytes.Buffer
}

// A container is an array or object that the stream has entered.
type container struct {
	kind containerKind
	// For a wrapper: the path that led to it, ending in a dot, and what is left of field.
	path, rest string
}

type containerKind int

const (
	wholeFile  containerKind = iota
	rowArray                 // its elements are rows
	outerArray               // its elements are outermost objects
	wrapper                  // an object that may lead to the rows
	otherArray               // it is passed over
)

func newJSONStream(lines *lineReader, field string) *jsonStream {
	s := &jsonStream{lines: lines, field: field}
	s.decoder = json.NewDecoder(s)
	s.decoder.UseNumber() // Token would refuse one that no float holds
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
		in := s.innermost()
		switch {
		case !s.decoder.More():
			err = s.leave()
		case in.kind == rowArray:
			return nil
		case in.kind == wrapper:
			err = s.enterField(in)
		case in.kind == otherArray:
			err = s.decoder.Decode(&s.raw)
		case s.field != "":
			err = s.enterOutermost()
		case s.nextByte() == '[':
			s.open = append(s.open, container{kind: rowArray})
			_, err = s.decoder.Token()
		default:
			return nil
		}
	}
	return err
}

func (s *jsonStream) innermost() container {
	if len(s.open) == 0 {
		return container{kind: wholeFile}
	}
	return s.open[len(s.open)-1]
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
	left := s.innermost()
	s.open = s.open[:len(s.open)-1]
	isOutermost := left.kind == wrapper && left.path == ""
	switch {
	case !isOutermost || s.found != "":
		return nil
	case s.notArray != "":
		return fmt.Errorf("--array: the field %q is not an array", s.notArray)
	}
	return fmt.Errorf("--array: the object has no field named %q", s.field)
}

// enterOutermost goes into an object that must have the rows' array, or into an array of such objects.
func (s *jsonStream) enterOutermost() error {
	start, err := s.decoder.Token()
	switch {
	case err != nil:
		return err
	case start == json.Delim('['):
		s.open = append(s.open, container{kind: outerArray})
	case start == json.Delim('{'):
		s.open = append(s.open, container{kind: wrapper, rest: s.field})
		s.found, s.notArray = "", ""
	default:
		return fmt.Errorf("--array: this value is not an object, so it has no field named %q", s.field)
	}
	return nil
}

// enterField goes into the next field of a wrapper if its name fits, and else passes over it.
func (s *jsonStream) enterField(in container) error {
	token, err := s.decoder.Token()
	if err != nil {
		return err
	}
	name, _ := token.(string)
	rest, fits := cutName(in.rest, name)
	if !fits {
		return s.decoder.Decode(&s.raw)
	}
	start, err := s.decoder.Token()
	if err != nil {
		return err
	}
	path := in.path + name
	if rest == "" && start == json.Delim('[') {
		return s.enterRows(path)
	}
	if rest == "" {
		s.notArray = path
	}
	switch start {
	case json.Delim('{'):
		s.open = append(s.open, container{kind: wrapper, path: path + ".", rest: rest})
	case json.Delim('['):
		s.open = append(s.open, container{kind: otherArray})
	}
	return nil
}

// enterRows refuses a second array. The better name cannot win, as it does for a key, since the first array's rows are gone.
func (s *jsonStream) enterRows(path string) error {
	if s.found != "" {
		return fmt.Errorf("--array: both %q and %q fit the name %q; rename one", s.found, path, s.field)
	}
	s.found = path
	s.open = append(s.open, container{kind: rowArray})
	return nil
}

// cutName reports whether a path is a field's name, or starts with it and a dot, and returns what follows.
func cutName(path, name string) (rest string, fits bool) {
	for end := len(path); end > 0; end = strings.LastIndex(path[:end], ".") {
		if len(matches([]string{name}, path[:end])) > 0 {
			return strings.TrimPrefix(path[end:], "."), true
		}
	}
	return "", false
}

var errCutJSON = errors.New("the JSON is cut short")

// explain places an error. None spoils just one row, since the next cannot be found.
func (s *jsonStream) explain(err error) error {
	_, malformed := errors.AsType[*json.SyntaxError](err)
	switch {
	case errors.Is(err, io.EOF) && len(s.open) == 0:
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
