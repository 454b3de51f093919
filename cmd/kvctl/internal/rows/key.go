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
// Different parts give different keys as long as all parts but one hold the
// separator equally often in every row. The key then splits in only one way:
// from the left up to that part, and from the right back to it. So times of day
// may stand before a colon, and parts of a fixed width need no separator.
type keyJoiner struct {
	opts      *Options
	separator []byte
	key       []byte
	// inside is how many separators each part had in the first row.
	inside []int
	// varying is the one part that has had another number since, or noPart.
	varying  int
	unjoined doubt
}

const noPart = -1

func newKeyJoiner(opts *Options) keyJoiner {
	j := keyJoiner{opts: opts, separator: opts.KeySeparator, varying: noPart}
	if j.separator == nil {
		j.separator = []byte(DefaultSeparator)
	}
	return j
}

// join returns the key, which is valid until the next call.
func (j *keyJoiner) join(parts [][]byte, line int64) ([]byte, error) {
	if len(parts) == 1 {
		if j.opts.KeySeparator != nil {
			j.unjoined.addBytes(line, parts[0])
		}
		return parts[0], nil
	}
	// Each part is counted with a separator on both sides, since its ends may combine with them.
	width := len(j.separator)
	ambiguous := false
	j.key = append(j.key[:0], j.separator...)
	for i, part := range parts {
		start := len(j.key) - width
		j.key = append(j.key, part...)
		j.key = append(j.key, j.separator...)
		if !j.admit(i, j.separatorsIn(j.key[start:])) {
			ambiguous = true
		}
	}
	key := j.key[width : len(j.key)-width]
	if ambiguous {
		return nil, fmt.Errorf("%w, since %q does not set the parts of %.60q apart as in the rows before. Give a --key-separator that no part holds", errAmbiguousKey, j.separator, key)
	}
	return key, nil
}

// admit records a part's count of separators, and reports whether keys still split in only one way.
func (j *keyJoiner) admit(part, separators int) bool {
	switch {
	case part == len(j.inside):
		j.inside = append(j.inside, separators)
	case separators == j.inside[part]:
	case j.varying == noPart:
		j.varying = part
	default:
		return j.varying == part
	}
	return true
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
	j.unjoined.report(j.opts, "--key-separator joins nothing", "The whole of --key is the name of one column or field")
}

// rowError places what is wrong with a row. An ambiguous key is no fault of one row, so it ends the reading.
func rowError(line int64, err error) error {
	if errors.Is(err, errAmbiguousKey) {
		return atLine(line, err)
	}
	return &BadRow{line, err}
}
