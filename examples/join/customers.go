package main

import (
	"bytes"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"net/http"

	"github.com/tamisdb/tamis"
	"github.com/tamisdb/tamis/bloom"
)

// filterOfKeys returns an encoded filter of the keys of a store that nobody is writing.
func filterOfKeys(db *tamis.DB) ([]byte, error) {
	it := db.Keys(tamis.Range{})
	defer it.Close()
	var keys uint64
	for range it.All() {
		keys++
	}
	filter, err := bloom.New(keys, 0.01)
	if err != nil {
		return nil, err
	}
	for key := range it.All() {
		filter.Add(key)
	}
	if err := it.Err(); err != nil { // a filter that lacks a key would lose its rows
		return nil, err
	}
	return filter.MarshalBinary()
}

// A result is the rows of a join, and what crossed the wire for them.
type result struct {
	rows           []string
	orders         int
	sent, received int // the bodies' bytes
}

func (r *result) bytes() int { return r.sent + r.received }

// Write counts the bytes received.
func (r *result) Write(p []byte) (int, error) {
	r.received += len(p)
	return len(p), nil
}

// join matches customers with the orders at url. With no filter, all orders come.
func join(customers *tamis.DB, url string, filter []byte) (*result, error) {
	reply, err := http.Post(url, "application/octet-stream", bytes.NewReader(filter))
	if err != nil {
		return nil, err
	}
	defer reply.Body.Close()
	if reply.StatusCode != http.StatusOK {
		reason, err := io.ReadAll(reply.Body)
		return nil, errors.Join(fmt.Errorf("the orders were refused: %s", bytes.TrimSpace(reason)), err)
	}
	r := &result{sent: len(filter)}
	for decoder := gob.NewDecoder(io.TeeReader(reply.Body, r)); ; r.orders++ {
		var o order
		if err := decoder.Decode(&o); errors.Is(err, io.EOF) {
			return r, nil
		} else if err != nil {
			return nil, fmt.Errorf("reading orders: %w", err)
		}
		// The filter said only "maybe". The store has the last word.
		switch name, err := customers.Get(o.Customer); {
		case err == nil:
			r.rows = append(r.rows, fmt.Sprintf("%s, order %s: %s", name, o.Number, o.Text))
		case !errors.Is(err, tamis.ErrNotFound):
			return nil, err
		}
	}
}
