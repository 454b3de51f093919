package rows

import (
	"fmt"
	"unicode"
	"unicode/utf8"
)

// A doubt counts the lines that may have been misread in one way.
type doubt struct {
	count, firstLine int64
	sample           string
}

func (d *doubt) add(line int64, text string) {
	if d.count == 0 {
		d.firstLine = line
		d.sample = fmt.Sprintf("%.60q", text)
	}
	d.count++
}

// addBytes is add, without a copy of each text.
func (d *doubt) addBytes(line int64, text []byte) {
	if d.count > 0 {
		d.count++
		return
	}
	d.add(line, string(text))
}

// report tells the user what was found, where, and what to do about it.
func (d *doubt) report(opts *Options, finding, advice string) {
	switch {
	case d.count == 1:
		opts.Note("%s in line %d: %s. %s", finding, d.firstLine, d.sample, advice)
	case d.count > 1:
		opts.Note("%s in %d lines, first in line %d: %s. %s", finding, d.count, d.firstLine, d.sample, advice)
	}
}

func reportSpacedKeys(d *doubt, opts *Options) {
	d.report(opts, "a key keeps the spaces around it", "To drop them, give --trim")
}

func hasSpaceAround(text []byte) bool {
	first, _ := utf8.DecodeRune(text)
	last, _ := utf8.DecodeLastRune(text)
	return unicode.IsSpace(first) || unicode.IsSpace(last)
}
