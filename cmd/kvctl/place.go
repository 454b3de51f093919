package main

import (
	"strings"

	"github.com/tamisdb/tamis/internal/bucket"
)

// A place is one of the store's own keys as the user knows it, in the form in which scan prints a key.
type place struct {
	// Buckets is those below the scope that have the key, the outermost first.
	Buckets []string `json:"buckets"`
	Key     string   `json:"key"`
}

// placeOf takes one of the store's own keys, from the scope or a bucket inside it.
func (s scope) placeOf(stored []byte, n notation) place {
	names, key := bucket.Split(stored)
	p := place{Buckets: []string{}, Key: n.format(key)}
	for _, name := range names[min(len(s.names), len(names)):] {
		p.Buckets = append(p.Buckets, n.format([]byte(name)))
	}
	return p
}

// columns is the key and then its buckets, with tabs between them. Neither can hold a tab.
func (p place) columns() string {
	return strings.Join(append([]string{p.Key}, p.Buckets...), "\t")
}
