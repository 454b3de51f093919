package rows

import (
	"bytes"
	"errors"
	"fmt"
	"strings"
)

// DefaultSeparator stands between the parts of a key, unless the user chooses another.
const DefaultSeparator = ":"

var errAmbiguousKey = errors.New("two different rows could get the same key")

// keyParts returns the names in a --key that is not itself the name of a column or field.
func keyParts(key string) []string { return strings.Split(key, ",") }

// keyJoiner makes a key of several parts.
//
// Different parts give different keys as long as each part but the last holds
// the separator equally often in every row, since the key then splits in only
// one way. So times of day may stand before a colon, and parts of a fixed width
// need no separator.
type keyJoiner struct {
	opts      *Options
	separator []byte
	key       []byte
	// inside is how many separators each part had in the first row.
	inside    []int
	ambiguous doubt
}

func newKeyJoiner(opts *Options) keyJoiner {
	if opts.KeySeparator == nil {
		return keyJoiner{opts: opts, separator: []byte(DefaultSeparator)}
	}
	return keyJoiner{opts: opts, separator: opts.KeySeparator}
}

// join returns the key, which is valid until the next call. An ambiguous one is
// an error, or only a doubt if the user has chosen the separator.
func (j *keyJoiner) join(parts [][]byte, line int64) ([]byte, error) {
	if len(parts) == 1 {
		return parts[0], nil
	}
	last, ambiguous := len(parts)-1, false
	j.key = j.key[:0]
	for i, part := range parts[:last] {
		start := len(j.key)
		j.key = append(j.key, part...)
		j.key = append(j.key, j.separator...)
		inside := j.separatorsIn(j.key[start:])
		if i == len(j.inside) {
			j.inside = append(j.inside, inside)
		}
		ambiguous = ambiguous || inside != j.inside[i]
	}
	j.key = append(j.key, parts[last]...)
	if !ambiguous {
		return j.key, nil
	}
	if j.opts.KeySeparator == nil {
		return nil, fmt.Errorf("%w, since %q stands inside a part of the key %.60q or of the first row's. Give a --key-separator that no part holds", errAmbiguousKey, j.separator, j.key)
	}
	j.ambiguous.addBytes(line, j.key)
	return j.key, nil
}

// separatorsIn also counts those that overlap: "a:" before "::" makes two.
func (j *keyJoiner) separatorsIn(text []byte) (n int) {
	for i := range text {
		if bytes.HasPrefix(text[i:], j.separator) {
			n++
		}
	}
	return n
}

func (j *keyJoiner) summarize() {
	j.ambiguous.report(j.opts, errAmbiguousKey.Error()+", since the parts of a key cannot be told apart", "Give a --key-separator that no part holds")
}

// rowError places what is wrong with a row. An ambiguous key is no fault of one row, so it ends the reading.
func rowError(line int64, err error) error {
	if errors.Is(err, errAmbiguousKey) {
		return atLine(line, err)
	}
	return &BadRow{line, err}
}
