package inside

import (
	"bytes"
	"cmp"
	"context"
	"iter"
	"time"

	"github.com/tamisdb/tamis"
	"github.com/tamisdb/tamis/cmd/kvctl/internal/console"
	"github.com/tamisdb/tamis/cmd/kvctl/internal/store"
)

type differenceKind string

const (
	noDifference differenceKind = ""
	onlyInFirst  differenceKind = "first"
	onlyInSecond differenceKind = "second"
	otherValue   differenceKind = "value"
	otherExpiry  differenceKind = "expiry"
)

type difference struct {
	kind differenceKind
	key  []byte // the store's own, valid until the next difference
}

// A side is one store of a comparison. Its errors come with advice for that store, and not the other.
type side struct {
	dir string
	db  *tamis.DB
	*tamis.Iterator
}

func openSide(con *console.Console, dir string, r tamis.Range) (*side, error) {
	db, err := store.OpenForOnePass(con, dir)
	if err != nil {
		return nil, err
	}
	return &side{dir, db, db.Iter(r)}, nil
}

// close has no error to give: advance has reported those of the iterator, and the store was only read.
func (s *side) close() {
	_ = s.Close()
	_ = s.db.Close()
}

// lacks reports whether the scope is a bucket that is known to have no key, at any depth.
func (s *side) lacks(in store.Scope) bool {
	if in.Prefix == nil {
		return false
	}
	it := s.db.Keys(in.Within(tamis.Range{}))
	hasKey := it.First()
	err := it.Close()
	return !hasKey && err == nil
}

// advance goes to the next key that has not expired by now.
func (s *side) advance(now time.Time) error {
	for s.Next() {
		if expiry := s.Expiry(); expiry.IsZero() || expiry.After(now) {
			return nil
		}
	}
	return store.Advise(s.dir, s.Err())
}

// differences yields them in the order of the store's own keys, and then the error that cut that short, if any.
func differences(ctx context.Context, first, second *side) iter.Seq2[difference, error] {
	return func(yield func(difference, error) bool) {
		// The sides were opened in turn. By their own clocks, a key that expired in between would differ.
		now := time.Now()
		err := cmp.Or(first.advance(now), second.advance(now))
		for err == nil && (first.Valid() || second.Valid()) {
			d := compare(first, second)
			if d.kind != noDifference && !yield(d, nil) {
				return
			}
			if d.kind != onlyInSecond {
				err = first.advance(now)
			}
			if d.kind != onlyInFirst {
				err = cmp.Or(err, second.advance(now))
			}
			if ctx.Err() != nil {
				err = context.Cause(ctx)
			}
		}
		if err != nil {
			yield(difference{}, err)
		}
	}
}

// compare judges the lower of the sides' keys. One side may be at its end.
func compare(first, second *side) difference {
	order := bytes.Compare(first.Key(), second.Key())
	switch {
	case !second.Valid() || first.Valid() && order < 0:
		return difference{onlyInFirst, first.Key()}
	case !first.Valid() || order > 0:
		return difference{onlyInSecond, second.Key()}
	case !bytes.Equal(first.Value(), second.Value()):
		return difference{otherValue, first.Key()}
	case !first.Expiry().Equal(second.Expiry()):
		return difference{otherExpiry, first.Key()}
	}
	return difference{}
}
