package store

import (
	"context"
	"iter"

	"github.com/tamisdb/tamis"
)

// Entries yields an iterator at each entry of r in turn, and then the error that cut that short, if any.
func Entries(ctx context.Context, open func(tamis.Range) *tamis.Iterator, r tamis.Range, reverse bool) iter.Seq2[*tamis.Iterator, error] {
	return func(yield func(*tamis.Iterator, error) bool) {
		it := open(r)
		defer it.Close()
		step := it.Next
		if reverse {
			step = it.Prev
		}
		for step() {
			if ctx.Err() != nil {
				yield(nil, context.Cause(ctx))
				return
			}
			if !yield(it, nil) {
				return
			}
		}
		if err := it.Err(); err != nil {
			yield(nil, err)
		}
	}
}
