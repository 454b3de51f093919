package rows

import (
	"slices"
	"strings"
	"unicode"
)

// quoteWatch looks for quotes that were read as quoting, but may be plain text.
// Many programs write tab-separated text with no quoting at all.
type quoteWatch struct {
	// headerQuoted shows that the file's writer quotes without need.
	headerQuoted     bool
	joined, stripped doubt
}

// judge takes a row whose text has a quote.
func (w *quoteWatch) judge(cells []string, width int, c *cellReader) {
	for _, cell := range cells {
		if looksLikeRows(cell, width, c.delimiter) {
			w.joined.add(c.start, cell)
			return
		}
	}
	if c.delimiter == "\t" && !w.headerQuoted && !slices.ContainsFunc(cells, needsQuotes) {
		w.stripped.add(c.start, string(c.firstLine))
	}
}

// looksLikeRows reports whether a cell may be the rows between two stray quotes.
// Each line break then comes with one row's delimiters. Tabs are so rare in a cell that any will do.
func looksLikeRows(cell string, width int, delimiter string) bool {
	breaks := strings.Count(cell, "\n")
	if breaks == 0 {
		return false
	}
	delimiters := strings.Count(cell, delimiter)
	return delimiters == breaks*(width-1) || delimiter == "\t" && delimiters > 0
}

// needsQuotes is true of the cells that an Encoder quotes in a TSV file.
func needsQuotes(cell string) bool {
	return strings.ContainsAny(cell, "\t\"\r\n") || strings.IndexFunc(cell, unicode.IsSpace) == 0
}

func (w *quoteWatch) summarize(opts *Options) {
	const advice = "If quotes are plain text in this file, give --quotes none; if not, --quotes standard"
	w.joined.report(opts, "what looks like several rows is one cell, from a quote", advice)
	w.stripped.report(opts, "the quotes around a cell are dropped", advice)
}
