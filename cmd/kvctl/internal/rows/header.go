package rows

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

// maxTitleRows is how many rows may stand above the header without --skip.
const maxTitleRows = 20

// header is where a table's columns are named.
type header struct {
	delimiter rune
	above     int // rows of titles
	names     []string
}

// findHeader looks through the start of a table for the row that names the
// key's column. That row also settles the delimiter. Rows above it must be
// narrower, as titles are, so that no data is taken for a title.
func findHeader(lines *lineReader, opts *Options) (header, error) {
	delimiters := []rune{opts.Format.delimiter(), ';', '\t', ',', '|'}
	if opts.Delimiter != 0 {
		delimiters = []rune{opts.Delimiter}
	}
	key := cmp.Or(opts.Key, "key")
	var found, widest header
	for _, delimiter := range delimiters {
		rows := firstRows(lines, delimiter, opts)
		width := 0
		for above, cells := range rows {
			h := header{delimiter, above, cells}
			if filled(cells) <= width {
				continue
			}
			if width = filled(cells); width > filled(widest.names) {
				widest = h
			}
			if len(missingParts(cells, key)) == 0 && width > filled(found.names) {
				found = h
			}
		}
	}
	if found.names != nil {
		return found, nil
	}
	return header{}, noHeader(lines, opts, widest.names)
}

// firstRows parses the start of the table without consuming it. It passes over rows that are malformed.
func firstRows(lines *lineReader, delimiter rune, opts *Options) (rows [][]string) {
	ahead := *lines
	ahead.in = bufio.NewReaderSize(bytes.NewReader(lines.head()), bufferBytes+1)
	reader := newCellReader(&ahead, delimiter, opts)
	for range maxTitleRows + 1 {
		cells, err := reader.next()
		if err != nil && !IsBadRow(err) {
			break
		}
		rows = append(rows, slices.Clone(cells))
	}
	return rows
}

// noHeader says why no row names the key's column. It is io.EOF for a table with no rows.
func noHeader(lines *lineReader, opts *Options, likeliest []string) error {
	_, err := newCellReader(lines, cmp.Or(opts.Delimiter, opts.Format.delimiter()), opts).next()
	if err != nil && (likeliest == nil || !IsBadRow(err) || errors.Is(err, errNUL) || errors.Is(err, errEncoding)) {
		return cmp.Or(err, io.EOF)
	}
	var problem string
	switch missing := missingParts(likeliest, cmp.Or(opts.Key, "key")); {
	case len(missing) == 0 || lines.number == 0:
		problem = "the header cannot be told from the rows around it"
	case opts.Key == "":
		problem = "name the key's column with --key"
	default:
		problem = "no column is named " + listNames(missing)
	}
	return fmt.Errorf("%s; the columns seem to be %s\nIf that is not the header, see --skip, --comment, --no-header and --delimiter", problem, listNames(likeliest))
}

// keyNames returns the columns that a --key names. One whose name is the whole text wins.
func keyNames(names []string, key string) []string {
	if len(matches(names, key)) > 0 {
		return []string{key}
	}
	return keyParts(key)
}

// missingParts returns those of the key's columns that are not among names.
func missingParts(names []string, key string) []string {
	return slices.DeleteFunc(keyNames(names, key), func(part string) bool { return len(matches(names, part)) > 0 })
}

// matches returns the places of name among names: the exact ones, or else
// those that differ only in letter case, spaces, hyphens and underscores.
func matches(names []string, name string) (places []int) {
	for _, form := range []func(string) string{strings.TrimSpace, fold} {
		for i := range names {
			if form(names[i]) == form(name) && form(name) != "" {
				places = append(places, i)
			}
		}
		if places != nil {
			break
		}
	}
	return places
}

func fold(name string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsSpace(r) || r == '_' || r == '-' {
			return -1
		}
		return unicode.ToLower(r)
	}, name)
}

// find returns the one place of name among names. What is "column" or "field".
func find(names []string, name, what string) (int, error) {
	switch places := matches(names, name); len(places) {
	case 0:
		return 0, fmt.Errorf("no %s is named %q; there are %s", what, name, listNames(names))
	case 1:
		return places[0], nil
	default:
		return 0, fmt.Errorf("%d %ss are named %q; rename all but one", len(places), what, name)
	}
}

func listNames(names []string) string {
	const most = 20
	quoted := make([]string, 0, most+1)
	for _, name := range names[:min(len(names), most)] {
		quoted = append(quoted, fmt.Sprintf("%.40q", name))
	}
	if len(names) > most {
		quoted = append(quoted, "...")
	}
	return cmp.Or(strings.Join(quoted, ", "), "none")
}

// columnNames trims a header's cells, and numbers the columns that have no name.
func columnNames(cells []string) []string {
	names := make([]string, len(cells))
	for i, cell := range cells {
		names[i] = cmp.Or(strings.TrimSpace(cell), strconv.Itoa(i+1))
	}
	return names
}
