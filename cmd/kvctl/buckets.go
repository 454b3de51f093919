package main

import (
	"context"
	"slices"

	"github.com/spf13/cobra"

	"github.com/tamisdb/tamis"
	"github.com/tamisdb/tamis/entry"
	"github.com/tamisdb/tamis/internal/bucket"
)

// bucketNames is the value of --bucket: the names as they were typed, the outermost first.
type bucketNames struct{ texts []string }

func bucketFlag(cmd *cobra.Command) *bucketNames {
	var b bucketNames
	cmd.Flags().StringArrayVar(&b.texts, "bucket", nil, "work in the bucket `NAME`; repeat it for one inside that")
	return &b
}

// A scope is a bucket or, as the zero value, the store itself.
type scope struct {
	names  []string
	prefix []byte
}

func (b *bucketNames) parse(n notation) (s scope, err error) {
	for _, text := range b.texts {
		name, err := n.parse(text)
		if err != nil {
			return scope{}, err
		}
		s.names, s.prefix = append(s.names, string(name)), bucket.Nest(s.prefix, string(name))
	}
	return s, nil
}

// storedKey returns the store's own key for an argument.
func (b *bucketNames) storedKey(text string, n notation) ([]byte, error) {
	s, err := b.parse(n)
	if err != nil {
		return nil, err
	}
	key, err := n.parse(text)
	return s.key(key), err
}

func (s scope) reader(db *tamis.DB) tamis.Reader {
	var r tamis.Reader = db
	for _, name := range s.names {
		r = r.Bucket(name)
	}
	return r
}

// key returns the store's own key for one in the scope.
func (s scope) key(key []byte) []byte { return slices.Concat(s.prefix, key) }

// keys returns the store's own range for one in the scope.
func (s scope) keys(r tamis.Range) tamis.Range {
	if s.prefix == nil {
		return r
	}
	_, stored := bucket.AppendRange(nil, s.prefix, entry.Range(r))
	return tamis.Range(stored)
}

// all returns the store's own range for the scope, with the buckets inside it.
func (s scope) all() tamis.Range {
	if s.prefix == nil {
		return tamis.Range{}
	}
	return tamis.Range(bucket.All(s.prefix))
}

// within returns the store's own range for one in the scope. With no bound, that has the buckets inside too.
func (s scope) within(r tamis.Range) tamis.Range {
	if len(r.Start) == 0 && len(r.End) == 0 {
		return s.all()
	}
	return s.keys(r)
}

type bucketsReport struct {
	Buckets []bucketSize `json:"buckets"`
}

type bucketSize struct {
	Name  string `json:"name"` // as scan prints a key
	Keys  int64  `json:"keys"`
	Bytes int64  `json:"bytes"`
}

func newBuckets(con *console) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "buckets DIR",
		Short: "List the buckets, with their sizes",
		Long: `List the outermost buckets or, with --bucket, those inside one. A size is that
of the keys and values before compression, with those of the buckets inside.
It takes a scan of the keys.`,
		Example: `  kvctl buckets store
  kvctl buckets store --bucket tenants`,
		Args: argsOfUse,
	}
	names, n, asJSON := bucketFlag(cmd), notationFlags(cmd), jsonFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		in, err := names.parse(*n)
		if err != nil {
			return err
		}
		report := bucketsReport{Buckets: []bucketSize{}}
		err = con.withReader(args[0], func(db *tamis.DB) error { return report.fill(cmd.Context(), db, in.reader(db), *n) })
		switch {
		case err != nil:
			return err
		case *asJSON:
			return con.printJSON(report)
		case len(report.Buckets) == 0:
			con.notef("There are no buckets.")
			return nil
		}
		var rows [][]string
		for _, b := range report.Buckets {
			rows = append(rows, []string{b.Name, formatCount(b.Keys), formatBytes(b.Bytes)})
		}
		con.printTable("lrr", []string{"Bucket", "Keys", "Size"}, rows)
		return nil
	}
	return cmd
}

func (r *bucketsReport) fill(ctx context.Context, db *tamis.DB, parent tamis.Reader, n notation) error {
	names, err := parent.Buckets()
	if err != nil {
		return err
	}
	for _, name := range names {
		size := bucketSize{Name: n.format([]byte(name))}
		for it, err := range entries(ctx, db.Keys, parent.Bucket(name).Range(), false) {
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
