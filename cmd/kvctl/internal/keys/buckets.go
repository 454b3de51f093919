package keys

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/tamisdb/tamis"
	"github.com/tamisdb/tamis/cmd/kvctl/internal/cmdline"
	"github.com/tamisdb/tamis/cmd/kvctl/internal/console"
	"github.com/tamisdb/tamis/cmd/kvctl/internal/escape"
	"github.com/tamisdb/tamis/cmd/kvctl/internal/render"
	"github.com/tamisdb/tamis/cmd/kvctl/internal/store"
	"github.com/tamisdb/tamis/internal/bucket"
)

// BucketsReport is what buckets prints.
type BucketsReport struct {
	Buckets []bucketSize `json:"buckets"`
}

type bucketSize struct {
	Name  string `json:"name"` // as scan prints a key
	Keys  int64  `json:"keys"`
	Bytes int64  `json:"bytes"`
}

// NewBuckets returns the command buckets.
func NewBuckets(con *console.Console) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "buckets DIR",
		Short: "List the buckets, with their sizes",
		Long: `List the outermost buckets or, with --bucket, those inside one. A size is that
of the keys and values before compression, with those of the buckets inside.
It takes a scan of the keys.`,
		Example: `  kvctl buckets store
  kvctl buckets store --bucket tenants`,
		Args: cmdline.ArgsOfUse,
	}
	names, n, asJSON := store.BucketFlag(cmd), escape.Flags(cmd), cmdline.JSONFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		in, err := names.Parse(*n)
		if err != nil {
			return err
		}
		report := BucketsReport{Buckets: []bucketSize{}}
		err = store.WithReader(con, args[0], func(db *tamis.DB) error { return report.fill(cmd.Context(), db, in.Reader(db), *n) })
		switch {
		case err != nil:
			return err
		case *asJSON:
			return con.PrintJSON(report)
		case len(report.Buckets) == 0:
			con.Notef("There are no buckets.")
			return nil
		}
		var rows [][]string
		for _, b := range report.Buckets {
			rows = append(rows, []string{b.Name, render.Count(b.Keys), render.Bytes(b.Bytes)})
		}
		con.PrintTable("lrr", []string{"Bucket", "Keys", "Size"}, rows)
		return nil
	}
	return cmd
}

func (r *BucketsReport) fill(ctx context.Context, db *tamis.DB, parent tamis.Reader, n escape.Notation) error {
	names, err := parent.Buckets()
	if err != nil {
		return err
	}
	for _, name := range names {
		size := bucketSize{Name: n.Format([]byte(name))}
		for it, err := range store.Entries(ctx, db.Keys, parent.Bucket(name).Range(), false) {
			if err != nil {
				return err
			}
			size.Keys++
			size.Bytes += int64(len(it.Key()) - bucket.PrefixLen(it.Key()) + it.ValueLen())
		}
		r.Buckets = append(r.Buckets, size)
	}
	return nil
}
