package tamisds

import (
	"bytes"
	"cmp"
	"context"
	"sync"

	"github.com/ipfs/go-datastore"
	"github.com/ipfs/go-datastore/query"

	"github.com/tamisdb/tamis"
)

// runQuery has an iterator do the prefix and an order by key, and package query
// the rest. Every use of r and of the iterator is under mu.
func runQuery(ctx context.Context, r tamis.Reader, q query.Query, mu *sync.Mutex) (query.Results, error) {
	s := &scan{ctx: ctx, mu: mu, step: (*tamis.Iterator).Next, expiries: q.ReturnExpirations}
	rest := q
	rest.Prefix = ""
	if len(q.Orders) > 0 {
		switch q.Orders[0].(type) { // keys are distinct, so later orders have no ties to break
		case query.OrderByKey, *query.OrderByKey:
			rest.Orders = nil
		case query.OrderByKeyDescending, *query.OrderByKeyDescending:
			rest.Orders, s.step = nil, (*tamis.Iterator).Prev
		}
	}
	s.values = !q.KeysOnly || len(rest.Filters)+len(rest.Orders) > 0
	open := r.Keys
	if s.values {
		open = r.Iter
	}

	mu.Lock()
	s.it = open(children(q.Prefix))
	err := s.it.Err()
	mu.Unlock()
	if err != nil {
		return nil, cmp.Or(s.close(), err)
	}
	results := query.NaiveQueryApply(rest, query.ResultsFromIterator(q, query.Iterator{Next: s.next, Close: s.close}))
	if q.KeysOnly && s.values {
		return withoutValues(results), nil
	}
	return results, nil
}

// children returns the keys strictly below prefix: "/a" has "/a/b", but neither
// "/a" nor "/ab". As in package query, the root has every key.
func children(prefix string) tamis.Range {
	if parent := datastore.NewKey(prefix).String(); parent != "/" {
		return tamis.Prefix([]byte(parent + "/"))
	}
	return tamis.Prefix([]byte("/"))
}

func withoutValues(results query.Results) query.Results {
	return query.ResultsFromIterator(results.Query(), query.Iterator{
		Next: func() (query.Result, bool) {
			result, ok := results.NextSync()
			result.Value = nil
			return result, ok
		},
		Close: results.Close,
	})
}

// A scan turns an iterator's entries into query results.
type scan struct {
	ctx              context.Context
	step             func(*tamis.Iterator) bool
	values, expiries bool

	mu *sync.Mutex
	it *tamis.Iterator // nil once closed
}

func (s *scan) next() (query.Result, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.it == nil {
		return query.Result{}, false
	}
	if err := s.ctx.Err(); err != nil || !s.step(s.it) {
		err = cmp.Or(s.closeLocked(), err) // Results.Rest does not close after an error
		return query.Result{Error: err}, err != nil
	}
	entry := query.Entry{Key: string(s.it.Key()), Size: s.it.ValueLen()}
	if s.values {
		entry.Value = bytes.Clone(s.it.Value())
	}
	if s.expiries {
		entry.Expiration = s.it.Expiry()
	}
	return query.Result{Entry: entry}, true
}

func (s *scan) close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.closeLocked()
}

func (s *scan) closeLocked() error {
	it := s.it
	if s.it = nil; it == nil {
		return nil
	}
	return it.Close()
}
