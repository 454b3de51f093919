package transfer

import (
	"bufio"
	"cmp"
	"context"
	"io"

	"github.com/spf13/cobra"

	"github.com/tamisdb/tamis"
	"github.com/tamisdb/tamis/cmd/kvctl/internal/cmdline"
	"github.com/tamisdb/tamis/cmd/kvctl/internal/console"
	"github.com/tamisdb/tamis/cmd/kvctl/internal/escape"
	"github.com/tamisdb/tamis/cmd/kvctl/internal/files"
	"github.com/tamisdb/tamis/cmd/kvctl/internal/render"
	"github.com/tamisdb/tamis/cmd/kvctl/internal/rows"
	"github.com/tamisdb/tamis/cmd/kvctl/internal/store"
)

// NewExport returns the command export.
func NewExport(con *console.Console) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "export DIR [FILE]",
		Short: "Write keys and values in a format that import reads",
		Long: `Write keys and values to standard output, or to FILE, which is gzipped if its
name ends in .gz. The format is that of FILE's extension, or else jsonl.

  jsonl     keeps every byte and every expiry
  csv, tsv  the columns key and value, byte for byte
  lines     the keys alone
  ldb       what RocksDB's "ldb load --hex" reads

--rows undoes an import with no --value: each value, a JSON object, is written
as a line of jsonl, or as a row of a table with a column for each field.`,
		Example: `  kvctl export store > all.jsonl
  kvctl export store users.csv --prefix user: --safe-cells
  kvctl export store people.csv --prefix person: --rows
  kvctl export store --format ldb | ldb --db=rocks --create_if_missing load --hex`,
		Args: cmdline.ArgsOfUse,
	}
	var format rows.Format
	cmdline.ChoiceFlag(cmd, &format, "format", "what to write", rows.Formats...)
	bounds := cmdline.RangeFlags(cmd)
	wholeRows := cmd.Flags().Bool("rows", false, "write the rows that were imported whole, with their own columns or fields")
	safeCells := cmd.Flags().Bool("safe-cells", false, "put ' before each cell that a spreadsheet would run as a formula")
	force := cmd.Flags().Bool("force", false, "overwrite FILE even if it is a backup, or another of Tamis's own files")
	names, n := store.BucketFlag(cmd), escape.Flags(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		dir, file := args[0], append(args, files.PipeName)[1]
		format = cmp.Or(format, rows.FormatOf(file), rows.JSONL)
		if *safeCells && !format.IsTable() {
			return cmdline.UsageError(cmd, "--safe-cells is for the formats csv and tsv, not %s", format)
		}
		if *wholeRows && !format.IsTable() && format != rows.JSONL {
			return cmdline.UsageError(cmd, "--rows is for the formats csv, tsv and jsonl, not %s", format)
		}
		in, r, err := names.ParseWithRange(bounds, *n)
		err = cmp.Or(err, files.RefuseInside(dir, file))
		if err != nil {
			return err
		}
		if !*force && !files.IsStdout(con, file) {
			if err := refuseOwnFile(file); err != nil {
				return err
			}
		}
		job := exportJob{encoder: rows.NewEncoder(format, *safeCells), keys: r, toTerminal: files.IsStdout(con, file) && con.OutTerminal}
		if format != rows.LDB && !*wholeRows {
			job.notation = *n
		}
		err = store.WithReader(con, dir, func(db *tamis.DB) error {
			if *wholeRows {
				columns, err := findColumns(cmd.Context(), con, in.Reader(db), r, format)
				if err != nil {
					return err
				}
				job.encoder.WriteWholeRows(columns)
			}
			job.bar = con.StartProgressUnless(files.MayShowOnScreen(con, file), "Exporting", 0, func(n int64) string { return render.Counted(n, "row") })
			defer job.bar.Stop()
			return files.WriteOutput(con, file, []string{dir}, files.ZippedAs(file, func(w io.Writer) error { return job.write(cmd.Context(), in.Reader(db), w) }))
		})
		if err != nil {
			return err
		}
		if file != files.PipeName {
			as := ""
			if format != rows.FormatOf(file) {
				as = ", as " + string(format)
			}
			con.Notef("Wrote %s to %s%s.", render.Counted(job.encoder.Rows, "row"), file, as)
		}
		if *wholeRows && !n.Literal() {
			con.Warnf("--rows writes each row as it is stored; --hex and --escaped apply only to --prefix, --from, --to and --bucket")
		}
		warnOfExport(con, job.encoder, *safeCells)
		return nil
	}
	return cmd
}

// findColumns scans the rows once before they are written, since a table's header must name the fields of them all.
func findColumns(ctx context.Context, con *console.Console, from tamis.Reader, keys tamis.Range, format rows.Format) (*rows.Columns, error) {
	var columns rows.Columns
	if !format.IsTable() {
		return &columns, nil
	}
	defer con.StartProgress("Finding the columns", 0, nil).Stop()
	for it, err := range store.Entries(ctx, from.Iter, keys, false) {
		if err != nil {
			return nil, err
		}
		if err := columns.Add(rows.Row{Key: it.Key(), Value: it.Value()}); err != nil {
			return nil, err
		}
	}
	return &columns, nil
}

// exportJob is one run of export.
type exportJob struct {
	encoder    *rows.Encoder
	keys       tamis.Range
	notation   escape.Notation
	toTerminal bool
	bar        *console.Progress
}

func (j *exportJob) write(ctx context.Context, from tamis.Reader, w io.Writer) error {
	out := bufio.NewWriterSize(w, 64<<10) // it keeps its first error for Flush
	_, _ = out.Write(j.encoder.Header())
	var key, value []byte
	for it, err := range store.Entries(ctx, from.Iter, j.keys, false) {
		if err != nil {
			return err
		}
		row := rows.Row{Key: it.Key(), Value: it.Value(), Expiry: it.Expiry()}
		if !j.notation.Literal() {
			key, value = j.notation.Append(key[:0], row.Key), j.notation.Append(value[:0], row.Value)
			row.Key, row.Value = key, value
		}
		text, err := j.encoder.Encode(row)
		if err != nil {
			return err
		}
		if j.toTerminal {
			text = []byte(escape.Harmless(string(text)))
		}
		if _, err := out.Write(text); err != nil {
			return err
		}
		j.bar.Add(1)
	}
	_, _ = out.Write(j.encoder.Trailer())
	return out.Flush()
}

func warnOfExport(con *console.Console, e *rows.Encoder, safeCells bool) {
	switch {
	case e.Formulas > 0 && safeCells:
		con.Notef("Put ' before %s.", render.Counted(e.Formulas, "cell"))
	case e.Formulas > 0:
		con.Warnf("a spreadsheet would run %s as a formula; --safe-cells puts ' before such cells", render.Counted(e.Formulas, "cell"))
	}
	if e.NotText > 0 {
		con.Warnf("bytes that are not text stand in %s; import reads them with --encoding %s", render.Counted(e.NotText, "row"), rows.Binary)
	}
	if e.Blank > 0 {
		con.Warnf("import will pass over %s; --format jsonl keeps every row", render.Counted(e.Blank, "blank row"))
	}
	if e.LostExpiries > 0 {
		con.Warnf("the expiry of %s is left out; --format jsonl keeps it, without --rows", render.Counted(e.LostExpiries, "key"))
	}
}
