package main

import (
	"bufio"
	"cmp"
	"context"
	"io"

	"github.com/spf13/cobra"

	"github.com/tamisdb/tamis"
	"github.com/tamisdb/tamis/cmd/kvctl/internal/rows"
)

func newExport(con *console) *cobra.Command {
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
		Args: argsOfUse,
	}
	var format rows.Format
	choiceFlag(cmd, &format, "format", "what to write", rows.Formats...)
	bounds := rangeFlags(cmd)
	wholeRows := cmd.Flags().Bool("rows", false, "write the rows that were imported whole, with their own columns or fields")
	safeCells := cmd.Flags().Bool("safe-cells", false, "put ' before each cell that a spreadsheet would run as a formula")
	force := cmd.Flags().Bool("force", false, "overwrite FILE even if it is a backup, or another of Tamis's own files")
	names, n := bucketFlag(cmd), notationFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		dir, file := args[0], append(args, pipeName)[1]
		format = cmp.Or(format, rows.FormatOf(file), rows.JSONL)
		if *safeCells && !format.IsTable() {
			return usageError(cmd, "--safe-cells is for the formats csv and tsv, not %s", format)
		}
		if *wholeRows && !format.IsTable() && format != rows.JSONL {
			return usageError(cmd, "--rows is for the formats csv, tsv and jsonl, not %s", format)
		}
		in, bucketErr := names.parse(*n)
		r, rangeErr := bounds.parse(*n)
		err := cmp.Or(bucketErr, rangeErr, refuseInside(dir, file))
		if err != nil {
			return err
		}
		if !*force && !con.isStdout(file) {
			if err := refuseOwnFile(file); err != nil {
				return err
			}
		}
		job := exportJob{encoder: rows.NewEncoder(format, *safeCells), keys: r, toTerminal: con.isStdout(file) && con.outTerminal}
		if format != rows.LDB && !*wholeRows {
			job.notation = *n
		}
		err = con.withReader(dir, func(db *tamis.DB) error {
			if *wholeRows {
				columns, err := findColumns(cmd.Context(), con, in.reader(db), r, format)
				if err != nil {
					return err
				}
				job.encoder.WriteWholeRows(columns)
			}
			job.bar = con.startProgressUnless(con.mayShowOnScreen(file), "Exporting", 0, func(n int64) string { return counted(n, "row") })
			defer job.bar.stop()
			return con.writeOutput(file, []string{dir}, zippedAs(file, func(w io.Writer) error { return job.write(cmd.Context(), in.reader(db), w) }))
		})
		if err != nil {
			return err
		}
		if file != pipeName {
			as := ""
			if format != rows.FormatOf(file) {
				as = ", as " + string(format)
			}
			con.notef("Wrote %s to %s%s.", counted(job.encoder.Rows, "row"), file, as)
		}
		warnOfExport(con, job.encoder, *safeCells)
		return nil
	}
	return cmd
}

// findColumns scans the rows once before they are written, since a table's header must name the fields of them all.
func findColumns(ctx context.Context, con *console, from tamis.Reader, keys tamis.Range, format rows.Format) (*rows.Columns, error) {
	var columns rows.Columns
	if !format.IsTable() {
		return &columns, nil
	}
	defer con.startProgress("Finding the columns", 0, nil).stop()
	for it, err := range entries(ctx, from.Iter, keys, false) {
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
	notation   notation
	toTerminal bool
	bar        *progress
}

func (j *exportJob) write(ctx context.Context, from tamis.Reader, w io.Writer) error {
	out := bufio.NewWriterSize(w, 64<<10) // it keeps its first error for Flush
	_, _ = out.Write(j.encoder.Header())
	var key, value []byte
	for it, err := range entries(ctx, from.Iter, j.keys, false) {
		if err != nil {
			return err
		}
		row := rows.Row{Key: it.Key(), Value: it.Value(), Expiry: it.Expiry()}
		if !j.notation.literal() {
			key, value = j.notation.append(key[:0], row.Key), j.notation.append(value[:0], row.Value)
			row.Key, row.Value = key, value
		}
		text, err := j.encoder.Encode(row)
		if err != nil {
			return err
		}
		if j.toTerminal {
			text = []byte(harmless(string(text)))
		}
		if _, err := out.Write(text); err != nil {
			return err
		}
		j.bar.add(1)
	}
	_, _ = out.Write(j.encoder.Trailer())
	return out.Flush()
}

func warnOfExport(con *console, e *rows.Encoder, safeCells bool) {
	switch {
	case e.Formulas > 0 && safeCells:
		con.notef("Put ' before %s.", counted(e.Formulas, "cell"))
	case e.Formulas > 0:
		con.warnf("a spreadsheet would run %s as a formula; --safe-cells puts ' before such cells", counted(e.Formulas, "cell"))
	}
	if e.NotText > 0 {
		con.warnf("bytes that are not text stand in %s; import reads them with --encoding %s", counted(e.NotText, "row"), rows.Binary)
	}
	if e.Blank > 0 {
		con.warnf("import will pass over %s; --format jsonl keeps every row", counted(e.Blank, "blank row"))
	}
	if e.LostExpiries > 0 {
		con.warnf("the expiry of %s is left out; --format jsonl keeps it, without --rows", counted(e.LostExpiries, "key"))
	}
}
