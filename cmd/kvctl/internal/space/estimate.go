package space

import (
	"bytes"
	"context"
	"slices"

	"github.com/tamisdb/tamis"
	"github.com/tamisdb/tamis/internal/bucket"
	"github.com/tamisdb/tamis/internal/keys"
)

// estimate measures by the tables' indexes. It reads only the first and the last key of each branch that matters.
func estimate(ctx context.Context, db *tamis.DB, q Query) (Usage, error) {
	total, err := db.EstimateBytes(q.Range)
	if err != nil {
		return Usage{}, err
	}
	e := estimator{db: db, total: total}
	root := branch{Size: Size{Bytes: total}}
	root.forks, err = e.branchIn(ctx, q.Range, total)
	if err != nil {
		return Usage{}, err
	}
	groups, err := e.resize(groupsOf(root, q.Base))
	return Usage{Size: root.Size, Groups: groups}, err
}

type estimator struct {
	db    *tamis.DB
	total int64
}

// branchIn returns the one branch that has all the keys of r, or none if there is no live key.
func (e *estimator) branchIn(ctx context.Context, r tamis.Range, size int64) ([]branch, error) {
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	it := e.db.Keys(r)
	if !it.First() {
		return nil, it.Close()
	}
	first := bytes.Clone(it.Key())
	it.Last()
	b := branch{key: first, shared: keys.Shared(first, it.Key()), single: bytes.Equal(first, it.Key()), Size: Size{Bytes: size}}
	if err := it.Close(); err != nil || b.single {
		return []branch{b}, err
	}
	var err error
	b.forks, err = e.forks(ctx, first[:b.shared], noByte, 256)
	return []branch{b}, err
}

// noByte stands for the end of a key, which sorts before any byte.
const noByte = -1

// forks returns the branches that follow prefix with a byte from low up to high. It halves
// that span, so keys that spread thinly over all bytes are dismissed in a few steps.
func (e *estimator) forks(ctx context.Context, prefix []byte, low, high int) ([]branch, error) {
	r := tamis.Range{Start: bound(prefix, low), End: bound(prefix, high)}
	size, err := e.db.EstimateBytes(r)
	if err != nil || !matters(size, e.total) {
		return nil, err
	}
	if high-low == 1 {
		return e.branchIn(ctx, r, size)
	}
	middle := low + (high-low)/2
	lower, err := e.forks(ctx, prefix, low, middle)
	if err != nil {
		return nil, err
	}
	upper, err := e.forks(ctx, prefix, middle, high)
	return append(lower, upper...), err
}

func bound(prefix []byte, next int) []byte {
	switch next {
	case noByte:
		return prefix
	case 256:
		return keys.PrefixEnd(prefix)
	}
	return slices.Concat(prefix, []byte{byte(next)})
}

// resize gives each group the size of its own range. That of its branch may have dead keys from around it.
func (e *estimator) resize(groups []*Group) ([]*Group, error) {
	for _, g := range groups {
		var err error
		g.Bytes, err = e.db.EstimateBytes(g.keys())
		if err != nil {
			return nil, err
		}
		g.Inside, err = e.resize(g.Inside)
		if err != nil {
			return nil, err
		}
	}
	return slices.DeleteFunc(groups, func(g *Group) bool { return !matters(g.Bytes, e.total) }), nil
}

func (g *Group) keys() tamis.Range {
	switch g.Kind {
	case Bucket:
		return tamis.Range(bucket.All(g.Stored))
	case Key:
		return tamis.Range(keys.Only(g.Stored))
	}
	return tamis.Prefix(g.Stored)
}
