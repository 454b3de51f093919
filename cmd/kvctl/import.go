package main

import (
	"errors"
	"fmt"
	"math"
	"runtime/debug"
	"strings"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"github.com/tamisdb/tamis/cmd/kvctl/internal/rows"
)

// importGCPercent keeps the heap near what is live. That is a few large buffers
// without pointers, so frequent collections cost little.
const importGCPercent = 10

func newImport(con *console) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "import DIR FILE",
		Short: "Store the rows of a file",
		Long: `Store the rows of a file, which may be gzipped. FILE - is standard input.
Of rows with one key, the last wins. If DIR is missing, import creates the
store, which is the fastest way, and the store appears when the import ends.

  csv, tsv  a header, then rows; --key and --value name columns
  jsonl     a JSON object on each line; --key and --value name fields
  lines     a key on each line, stored with an empty value
  ldb       what RocksDB's "ldb dump --hex" prints

With no --value, the whole row is stored as JSON. What export wrote needs
neither flag. Keys and values stay text: 007 is never turned into 7.

At a bad row or Ctrl-C, import stops, keeps the rows before it, and says so.`,
		Example: `  kvctl import store users.csv --key id
  kvctl import store users.csv --key email --value name
  kvctl import store events.jsonl.gz --key event_id --ttl 7d
  ldb --db=rocks dump --hex | kvctl import store - --format ldb`,
		Args: argsOfUse,
	}
	job := &importJob{con: con, opts: rows.Options{Quotes: rows.StandardQuotes}}
	flags := cmd.Flags()
	choiceFlag(cmd, &job.opts.Format, "format", "if not as FILE's extension says", rows.Formats...)
	flags.StringVar(&job.opts.Key, "key", "", "the `NAME` of the key's column or field")
	flags.StringVar(&job.opts.Value, "value", "", "the `NAME` of the value's column or field")
	job.ttl = ttlFlag(cmd)
	flags.StringVar(&job.opts.Encoding, "encoding", "", "the text's encoding, by a `NAME` such as windows-1252, or binary (default: UTF-8)")
	delimiter := flags.String("delimiter", "", "the `CHARACTER` between cells (default: as in the header)")
	choiceFlag(cmd, &job.opts.Quotes, "quotes", `what " means in a cell`, rows.StandardQuotes, rows.LazyQuotes, rows.NoQuotes)
	flags.BoolVar(&job.opts.Trim, "trim", false, "drop the spaces around each cell")
	flags.BoolVar(&job.opts.NoHeader, "no-header", false, "there is no header; the columns are named 1, 2, ...")
	flags.Var(whole[int]{&job.opts.Skip, math.MaxInt32}, "skip", "pass over the first `N` lines")
	flags.BoolVar(&job.skipBad, "skip-bad", false, "leave bad rows out, instead of stopping")
	names, n := bucketFlag(cmd), notationFlags(cmd)
	job.writer, job.wait = writerFlags(con, cmd), waitFlag(con, cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		target, err := names.parse(*n)
		if err != nil {
			return err
		}
		job.opts.KeyPrefix = target.prefix
		in, err := con.openInput(cmd.Context(), args[1])
		if err != nil {
			return err
		}
		defer in.Close()
		if err := completeImportOptions(cmd, &job.opts, args[1], *delimiter); err != nil {
			return usageError(cmd, "%w", err)
		}
		if !n.literal() {
			job.opts.Decode = n.parse
		}
		debug.SetGCPercent(importGCPercent)
		return job.run(cmd.Context(), args[0], in)
	}
	return cmd
}

func completeImportOptions(cmd *cobra.Command, opts *rows.Options, file, delimiter string) error {
	if opts.Format == "" {
		if opts.Format = rows.FormatOf(file); opts.Format == "" {
			return fmt.Errorf("give --format csv, tsv, jsonl, lines or ldb; the name %q does not tell", file)
		}
	}
	for _, name := range []string{"key", "value", "delimiter", "quotes", "trim", "no-header"} {
		hasFields := opts.Format == rows.JSONL && (name == "key" || name == "value")
		if cmd.Flags().Changed(name) && !opts.Format.IsTable() && !hasFields {
			return fmt.Errorf("--%s has no meaning for the format %s; if the file is a table, give --format csv or tsv", name, opts.Format)
		}
		if cmd.Flags().Changed(name) && cmd.Flags().Lookup(name).Value.String() == "" {
			return fmt.Errorf("--%s is empty", name)
		}
	}
	if delimiter == `\t` || delimiter == "tab" {
		delimiter = "\t"
	}
	if delimiter != "" {
		if utf8.RuneCountInString(delimiter) != 1 || strings.ContainsAny(delimiter, "\"\r\n\ufffd") {
			return errors.New(`--delimiter must be one character other than a quote or a line break, or "tab"`)
		}
		opts.Delimiter, _ = utf8.DecodeRuneInString(delimiter)
	}
	return nil
}
