package store

import "strings"

// A Place is one of the store's own keys as the user knows it, in the form in which scan prints a key.
type Place struct {
	// Buckets is those below the scope that have the key, the outermost first.
	Buckets []string `json:"buckets"`
	Key     string   `json:"key"`
}

// Columns is the key and then its buckets, with tabs between them. Neither can hold a tab.
func (p Place) Columns() string {
	return strings.Join(append([]string{p.Key}, p.Buckets...), "\t")
}
