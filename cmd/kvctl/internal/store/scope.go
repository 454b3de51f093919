package store

import (
	"slices"

	"github.com/spf13/cobra"

	"github.com/tamisdb/tamis"
	"github.com/tamisdb/tamis/cmd/kvctl/internal/cmdline"
	"github.com/tamisdb/tamis/cmd/kvctl/internal/escape"
	"github.com/tamisdb/tamis/entry"
	"github.com/tamisdb/tamis/internal/bucket"
)

// BucketNames is the value of --bucket: the names as they were typed, the outermost first.
type BucketNames struct{ texts []string }

// BucketFlag gives a command --bucket.
func BucketFlag(cmd *cobra.Command) *BucketNames {
	var b BucketNames
	cmd.Flags().StringArrayVar(&b.texts, "bucket", nil, "work in the bucket `NAME`; repeat it for one inside that")
	return &b
}

// A Scope is a bucket or, as the zero value, the store itself.
type Scope struct {
	names  []string
	Prefix []byte
}

func (b *BucketNames) Parse(n escape.Notation) (s Scope, err error) {
	for _, text := range b.texts {
		name, err := n.Parse(text)
		if err != nil {
			return Scope{}, err
		}
		s.names, s.Prefix = append(s.names, string(name)), bucket.Nest(s.Prefix, string(name))
	}
	return s, nil
}

// ParseWithKey returns the scope, and the key in it that an argument names.
func (b *BucketNames) ParseWithKey(text string, n escape.Notation) (Scope, []byte, error) {
	s, err := b.Parse(n)
	if err != nil {
		return Scope{}, nil, err
	}
	key, err := n.Parse(text)
	return s, key, err
}

// ParseWithRange returns the scope, and the range in it that the flags name.
func (b *BucketNames) ParseWithRange(bounds cmdline.KeyRange, n escape.Notation) (Scope, tamis.Range, error) {
	s, err := b.Parse(n)
	if err != nil {
		return Scope{}, tamis.Range{}, err
	}
	r, err := bounds.Parse(n)
	return s, r, err
}

// StoredKey returns the store's own key for an argument.
func (b *BucketNames) StoredKey(text string, n escape.Notation) ([]byte, error) {
	s, key, err := b.ParseWithKey(text, n)
	return s.Key(key), err
}

// Reader returns the scope's part of db.
func (s Scope) Reader(db *tamis.DB) tamis.Reader {
	var r tamis.Reader = db
	for _, name := range s.names {
		r = r.Bucket(name)
	}
	return r
}

// Key returns the store's own key for one in the scope.
func (s Scope) Key(key []byte) []byte { return slices.Concat(s.Prefix, key) }

// Keys returns the store's own range for one in the scope.
func (s Scope) Keys(r tamis.Range) tamis.Range {
	if s.Prefix == nil {
		return r
	}
	_, stored := bucket.AppendRange(nil, s.Prefix, entry.Range(r))
	return tamis.Range(stored)
}

// all returns the store's own range for the scope, with the buckets inside it.
func (s Scope) all() tamis.Range {
	if s.Prefix == nil {
		return tamis.Range{}
	}
	return tamis.Range(bucket.All(s.Prefix))
}

// Within returns the store's own range for one in the scope. With no bound, that has the buckets inside too.
func (s Scope) Within(r tamis.Range) tamis.Range {
	if len(r.Start) == 0 && len(r.End) == 0 {
		return s.all()
	}
	return s.Keys(r)
}

// PlaceOf takes one of the store's own keys, from the scope or a bucket inside it.
func (s Scope) PlaceOf(stored []byte, n escape.Notation) Place {
	names, key := bucket.Split(stored)
	p := Place{Buckets: []string{}, Key: n.Format(key)}
	for _, name := range names[min(len(s.names), len(names)):] {
		p.Buckets = append(p.Buckets, n.Format([]byte(name)))
	}
	return p
}
