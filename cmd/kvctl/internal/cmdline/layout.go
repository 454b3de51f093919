package cmdline

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"github.com/tamisdb/tamis/cmd/kvctl/internal/escape"
	"github.com/tamisdb/tamis/cmd/kvctl/internal/rows"
)

// Layout is the flags that say where a file has its rows and their keys.
type Layout struct {
	cmd   *cobra.Command
	Names []string // of the flags
	Opts  rows.Options

	delimiter, columns, keyPrefix, keySeparator string
	pad                                         bool
}

var (
	tableFormats = []rows.Format{rows.CSV, rows.TSV}
	fieldFormats = []rows.Format{rows.CSV, rows.TSV, rows.JSONL}
)

// formatsOfFlag is the flags that only some formats take.
var formatsOfFlag = []struct {
	name    string
	formats []rows.Format
}{
	{"key", fieldFormats},
	{"value", fieldFormats},
	{"key-separator", fieldFormats},
	{"delimiter", tableFormats},
	{"quotes", tableFormats},
	{"no-header", tableFormats},
	{"columns", tableFormats},
	{"pad", tableFormats},
	{"trim", []rows.Format{rows.CSV, rows.TSV, rows.JSONL, rows.Lines}},
	{"array", []rows.Format{rows.JSONL}},
}

// LayoutFlags gives a command the flags that say how to read rows.
func LayoutFlags(cmd *cobra.Command) *Layout {
	l := &Layout{cmd: cmd, Opts: rows.Options{Quotes: rows.StandardQuotes}}
	named := func(name string) string {
		l.Names = append(l.Names, name)
		return name
	}
	flags := cmd.Flags()
	ChoiceFlag(cmd, &l.Opts.Format, named("format"), "if not as the file's extension says", rows.Formats...)
	flags.StringVar(&l.Opts.Key, named("key"), "", "the `NAME` of the key's column or field, or several, as in city,user.id")
	flags.StringVar(&l.keyPrefix, named("key-prefix"), "", "put `TEXT` before each key")
	flags.StringVar(&l.keySeparator, named("key-separator"), rows.DefaultSeparator, "the `TEXT` between the parts of a key, or tab")
	flags.StringVar(&l.delimiter, named("delimiter"), "", "the `CHARACTER` between cells (default: as in the header)")
	ChoiceFlag(cmd, &l.Opts.Quotes, named("quotes"), `what " means in a cell`, rows.StandardQuotes, rows.LazyQuotes, rows.NoQuotes)
	flags.BoolVar(&l.Opts.Trim, named("trim"), false, "drop the spaces around each cell, line or JSON key")
	flags.BoolVar(&l.Opts.NoHeader, named("no-header"), false, "there is no header; the columns are named 1, 2, ...")
	flags.StringVar(&l.columns, named("columns"), "", "there is no header; the columns have these `NAMES`, as in id,name")
	flags.BoolVar(&l.pad, named("pad"), false, "rows may lack their last cells, which are then empty")
	flags.Var(UpTo(&l.Opts.Skip, math.MaxInt32), named("skip"), "pass over the first `N` lines")
	flags.StringVar(&l.Opts.Comment, named("comment"), "", "pass over the lines that start with `TEXT`, such as '#'")
	flags.StringVar(&l.Opts.Array, named("array"), "", "the `NAME` of the field that holds the rows of a JSON document, as in data.items")
	return l
}

// Options says how to read a file, whose format is the usual one unless --format is given.
func (l *Layout) Options(file string, usual rows.Format, n escape.Notation) (rows.Options, error) {
	opts, given := l.Opts, l.cmd.Flags().Changed
	opts.Format = cmp.Or(opts.Format, usual)
	opts.SurelyLines = given("format")
	if !given("quotes") {
		opts.Quotes = ""
	}
	if l.columns != "" {
		opts.NoHeader, opts.Columns = true, strings.Split(l.columns, ",")
	}
	if l.pad {
		opts.ShortRows = rows.Pad
	}
	if !n.Literal() {
		opts.Decode = n.Parse
	}
	var delimiterErr, prefixErr, separatorErr error
	opts.Delimiter, delimiterErr = parseDelimiter(l.delimiter)
	opts.KeyPrefix, prefixErr = n.Parse(l.keyPrefix)
	if given("key-separator") {
		opts.KeySeparator, separatorErr = parseSeparator(l.keySeparator, n)
	}
	if err := cmp.Or(l.check(file, opts.Format), delimiterErr, prefixErr, separatorErr); err != nil {
		return opts, UsageError(l.cmd, "%w", err)
	}
	return opts, nil
}

// check refuses the flags that would have no effect.
func (l *Layout) check(file string, format rows.Format) error {
	if format == "" {
		return fmt.Errorf("give --format csv, tsv, jsonl, lines or ldb; the name %q does not tell", file)
	}
	flags := l.cmd.Flags()
	for _, flag := range formatsOfFlag {
		if flags.Changed(flag.name) && !slices.Contains(flag.formats, format) {
			return fmt.Errorf("--%s has no meaning for the format %s; give the file's own, as in --format %s", flag.name, format, flag.formats[0])
		}
	}
	for _, name := range []string{"key", "value", "delimiter", "columns", "comment", "array"} {
		if flags.Changed(name) && flags.Lookup(name).Value.String() == "" {
			return fmt.Errorf("--%s is empty", name)
		}
	}
	if flags.Changed("key-separator") && !strings.Contains(l.Opts.Key, ",") {
		return errors.New("--key-separator has no meaning for a key of one part; name several, as in --key city,id")
	}
	return nil
}

func namesTab(text string) bool { return text == `\t` || text == "tab" }

// escapeSequence matches what is seldom meant as a backslash and a character, such as \0 and \n.
var escapeSequence = regexp.MustCompile(`\\[0-9a-z]`)

func parseSeparator(text string, n escape.Notation) ([]byte, error) {
	switch {
	case namesTab(text):
		return []byte("\t"), nil
	case n.Literal() && escapeSequence.MatchString(text):
		return nil, errors.New(`--key-separator takes no escape but \t; for another byte, give --escaped and \xNN`)
	}
	return n.Parse(text)
}

// parseDelimiter returns 0 for no text.
func parseDelimiter(text string) (rune, error) {
	switch {
	case text == "":
		return 0, nil
	case namesTab(text):
		return '\t', nil
	case utf8.RuneCountInString(text) != 1 || strings.ContainsAny(text, "\"\r\n\ufffd"):
		return 0, errors.New(`--delimiter must be one character other than a quote or a line break, or "tab"`)
	}
	delimiter, _ := utf8.DecodeRuneInString(text)
	return delimiter, nil
}
