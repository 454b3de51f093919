package admin

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/tamisdb/tamis/entry"
	"github.com/tamisdb/tamis/internal/errs"
)

// Key is a key in a report.
type Key []byte

// MarshalText writes the backslash, and all that is not printable UTF-8, as \xNN.
func (k Key) MarshalText() (text []byte, _ error) {
	for len(k) > 0 {
		r, size := utf8.DecodeRune(k)
		if r == '\\' || r == utf8.RuneError || !unicode.IsPrint(r) {
			text, size = fmt.Appendf(text, `\x%02x`, k[0]), 1
		} else {
			text = append(text, k[:size]...)
		}
		k = k[size:]
	}
	return text, nil
}

// KeyRange is the keys in [Start, End). An empty End is open.
type KeyRange struct {
	Start Key `json:"start"`
	End   Key `json:"end"`
}

// union returns the keys of the ranges as sorted ranges that do not touch.
func union(ranges []entry.Range) []KeyRange {
	slices.SortFunc(ranges, func(a, b entry.Range) int { return bytes.Compare(a.Start, b.Start) })
	all := []KeyRange{}
	for _, r := range ranges {
		switch n := len(all) - 1; {
		case n < 0 || len(all[n].End) > 0 && bytes.Compare(all[n].End, r.Start) < 0:
			all = append(all, KeyRange{r.Start, r.End})
		case len(all[n].End) > 0 && r.EndsAfter(all[n].End):
			all[n].End = r.End
		}
	}
	return all
}

// Damage has a line for each damaged place, with its file and offset.
type Damage []string

// note reports whether err is damage, and if so adds it.
func (d *Damage) note(err error) bool {
	if !errors.Is(err, errs.ErrCorrupt) {
		return false
	}
	*d = append(*d, strings.TrimPrefix(err.Error(), errs.ErrCorrupt.Error()+": "))
	return true
}

// noteOrReturn returns err unless it is damage.
func (d *Damage) noteOrReturn(err error) error {
	if d.note(err) {
		return nil
	}
	return err
}

// addNew adds the lines of other that are not there yet.
func (d *Damage) addNew(other Damage) {
	for _, line := range other {
		if !slices.Contains(*d, line) {
			*d = append(*d, line)
		}
	}
}

// noteSkipped adds what the salvage of a table passed over.
func (d *Damage) noteSkipped(path string, offset, length int64, entries bool) {
	cause := fmt.Sprintf("%d bytes are damaged", length)
	if length == 0 {
		cause = "the table's end is missing or damaged"
	}
	if !entries {
		cause += ", but no entry was there"
	}
	d.note(errs.Corrupt(path, offset, cause))
}
