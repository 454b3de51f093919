package main

import (
	"errors"
	"fmt"
	"time"

	"github.com/tamisdb/tamis"
)

type entry struct {
	value  string
	expiry time.Time
}

// compareStores returns the number of keys if the replica has just what the writer has, and else an error.
func compareStores(s site) (int, error) {
	want, err := readStore(s.writerDir())
	if err != nil {
		return 0, err
	}
	got, err := readStore(s.replicaDir())
	if err != nil {
		return 0, err
	}
	delete(got, string(positionKey))
	if len(got) != len(want) {
		return 0, fmt.Errorf("the replica has %d keys, and the writer %d", len(got), len(want))
	}
	for key, original := range want {
		copied, found := got[key]
		if !found || copied.value != original.value || !copied.expiry.Equal(original.expiry) {
			return 0, fmt.Errorf("the replica has %v for %q, and the writer %v", copied, key, original)
		}
	}
	return len(want), nil
}

func readStore(dir string) (map[string]entry, error) {
	db, err := tamis.Open(dir, &tamis.Options{ReadOnly: true})
	if err != nil {
		return nil, err
	}
	entries := make(map[string]entry)
	it := db.Iter(tamis.Range{})
	for key, value := range it.All() {
		entries[string(key)] = entry{string(value), it.Expiry()}
	}
	return entries, errors.Join(it.Close(), db.Close())
}
