// Package transfer has the commands import and export.
package transfer

import (
	"runtime/debug"

	"github.com/spf13/cobra"

	"github.com/tamisdb/tamis/cmd/kvctl/internal/cmdline"
	"github.com/tamisdb/tamis/cmd/kvctl/internal/console"
	"github.com/tamisdb/tamis/cmd/kvctl/internal/escape"
	"github.com/tamisdb/tamis/cmd/kvctl/internal/files"
	"github.com/tamisdb/tamis/cmd/kvctl/internal/rows"
	"github.com/tamisdb/tamis/cmd/kvctl/internal/store"
)

// importGCPercent keeps the heap near what is live. That is a few large buffers
// without pointers, so frequent collections cost little.
const importGCPercent = 10

// NewImport returns the command import.
func NewImport(con *console.Console) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "import DIR FILE",
		Short: "Store the rows of a file",
		Long: `Store the rows of a file, which may be gzipped. FILE - is standard input.
Of rows with one key, the last wins. If DIR is missing, import creates the
store, which is the fastest way, and the store appears when the import ends.

  csv, tsv  a header, then rows; --key and --value name columns
  jsonl     JSON objects, one on each line or in an array; they name fields
  lines     a key on each line, stored with an empty value
  ldb       what RocksDB's "ldb dump --hex" prints

With no --value, the whole row is stored as JSON. What export wrote needs
neither flag. Keys and values stay text: 007 is never turned into 7.

--key a,b joins several columns or fields, and user.id names a nested field.
A column or field whose name is the whole text wins.

At a bad row or Ctrl-C, import stops, keeps the rows before it, and says so.`,
		Example: `  kvctl import store users.csv --key id
  kvctl import store users.csv --key email --value name
  kvctl import store users.csv --key name,id --key-prefix user:
  kvctl import store events.jsonl.gz --key event_id --ttl 7d
  ldb --db=rocks dump --hex | kvctl import store - --format ldb`,
		Args: cmdline.ArgsOfUse,
	}
	job := &importJob{con: con}
	layout, flags := cmdline.LayoutFlags(cmd), cmd.Flags()
	flags.StringVar(&layout.Opts.Value, "value", "", "the `NAME` of the value's column or field")
	job.ttl = cmdline.TTLFlag(cmd)
	flags.StringVar(&layout.Opts.Encoding, "encoding", "", "the text's encoding, by a `NAME` such as windows-1252, or binary (default: UTF-8)")
	flags.BoolVar(&job.skipBad, "skip-bad", false, "leave bad rows out, instead of stopping")
	names, n := store.BucketFlag(cmd), escape.Flags(cmd)
	job.writer, job.wait = store.WriterFlags(con, cmd), store.WaitFlag(con, cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		target, err := names.Parse(*n)
		if err != nil {
			return err
		}
		in, err := files.OpenInput(cmd.Context(), con, args[1])
		if err != nil {
			return err
		}
		defer in.Close()
		job.opts, err = layout.Options(args[1], rows.FormatOf(args[1]), *n)
		if err != nil {
			return err
		}
		job.opts.KeyPrefix = target.Key(job.opts.KeyPrefix)
		if job.skipBad && job.opts.ShortRows != rows.Pad {
			job.opts.ShortRows = rows.RefuseShort
		}
		debug.SetGCPercent(importGCPercent)
		return job.run(cmd.Context(), args[0], in)
	}
	return cmd
}
