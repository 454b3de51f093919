package rigs

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"maps"
	"slices"
	"time"

	"github.com/tamisdb/tamis"
)

func itemOf(value []byte, expiry time.Time) item {
	switch {
	case expiry.IsZero():
		return item{string(value), 0}
	case expiry.After(longAgo) && expiry.Before(farFuture):
		return item{string(value), byTTL}
	}
	return item{string(value), expiry.UnixNano()}
}

type direction func(*tamis.Iterator) iter.Seq2[[]byte, []byte]

var directions = []direction{(*tamis.Iterator).All, (*tamis.Iterator).Backward}

// scan returns what it saw, also with an error.
func scan(r tamis.Reader, prefix string, way direction) (contents, error) {
	found, it := contents{}, r.Iter(tamis.Prefix([]byte(prefix)))
	defer it.Close()
	for key, value := range way(it) {
		if _, twice := found[string(key)]; twice {
			return found, fmt.Errorf("a scan gave %s twice", key)
		}
		found[string(key)] = itemOf(value, it.Expiry())
	}
	return found, it.Err()
}

// verifyScan returns the store's own error only if all that came before it was right.
func verifyScan(r tamis.Reader, prefix string, way direction, want contents) error {
	found, err := scan(r, prefix, way)
	wrong := err == nil && !maps.Equal(want, found)
	for key, got := range found {
		if it, ok := want[key]; !ok || it != got {
			wrong = true
		}
	}
	if wrong {
		return fmt.Errorf("a scan is wrong:%s", difference(want, found))
	}
	return err
}

func verifyKey(r tamis.Reader, key string, want contents) error {
	value, err := r.Get([]byte(key))
	if err != nil && !errors.Is(err, tamis.ErrNotFound) {
		return err
	}
	if it, present := want[key]; present != (err == nil) || it.value != string(value) {
		return fmt.Errorf("Get(%s) gives %.12q, found %t; want %.12q, found %t", key, value, err == nil, it.value, present)
	}
	return nil
}

// verifyLane holds a backward scan against want, and a Get of each of its keys and of keyNames.
func verifyLane(r tamis.Reader, lane int, want contents) error {
	if err := verifyScan(r, lanePrefix(lane), (*tamis.Iterator).Backward, want); err != nil {
		return err
	}
	for _, key := range keysToGet(lane, want) {
		if err := verifyKey(r, key, want); err != nil {
			return err
		}
	}
	return nil
}

// keysToGet returns the lane's keyNames, and the keys that a deep store has between them.
func keysToGet(lane int, inLane contents) []string {
	keys := slices.AppendSeq(slices.Clone(keyNames[lane][:]), maps.Keys(inLane))
	slices.Sort(keys)
	return slices.Compact(keys)
}

// inspect returns what the store holds, if scans, lookups and Check all agree that it is sound.
func inspect(db *tamis.DB) (found [lanes]contents, err error) {
	for lane := range found {
		if found[lane], err = scan(db, lanePrefix(lane), (*tamis.Iterator).All); err != nil {
			return found, err
		}
		if err := verifyLane(db, lane, found[lane]); err != nil {
			return found, err
		}
	}
	return found, db.Check(context.Background())
}

// verifyStore opens the store, holds it to p, and closes it.
func verifyStore(dir string, opts tamis.Options, p promise) ([lanes]contents, error) {
	db, err := tamis.Open(dir, keyed(opts))
	if err != nil {
		return [lanes]contents{}, err
	}
	found, err := inspect(db)
	if err == nil {
		err = p.keptBy(found)
	}
	return found, errors.Join(err, db.Close())
}
