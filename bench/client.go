package main

import (
	"bytes"
	"errors"
	"fmt"
	"math"

	"github.com/tamisdb/tamis/internal/workload"
)

var errWrongResult = errors.New("wrong result")

// spacing keeps the data of two threads off each other's cache lines.
const spacing = 128

// A client is one thread's use of a store. It checks every result, and
// allocates nothing.
type client struct {
	_       [spacing]byte
	store   store
	reader  reader // nil for a client that only writes
	shape   workload.Shape
	keys    uint64
	lastKey workload.Digits
	version uint64
	rand    workload.Rand

	key, value []byte
	check      scanCheck
	manyKeys   batch

	nextInsert, inserted uint64 // each client has key numbers of its own, above the fill's
	lastPut              uint64
	hasPut               bool
	_                    [spacing]byte
}

func (t *trial) newClient() *client {
	t.clients++
	return &client{
		store: t.store, shape: *t.shape, keys: t.keys, lastKey: t.lastKey, version: t.version,
		rand:       workload.NewRand(t.clients),
		key:        make([]byte, 0, t.shape.KeyBytes()+spacing),
		value:      make([]byte, 0, t.shape.ValueBytes+spacing),
		nextInsert: t.clients << 40,
	}
}

// withClients runs work with n clients that read, and then makes sure that the
// last write of each can be read back.
func (t *trial) withClients(n int, way string, frozen bool, work func([]*client) error) (err error) {
	clients := make([]*client, n)
	for i := range clients {
		c := t.newClient()
		if c.reader, err = t.store.newReader(way, frozen); err != nil {
			return err
		}
		defer func() { err = errors.Join(err, c.reader.close()) }()
		clients[i] = c
	}
	if err := work(clients); err != nil {
		return err
	}
	for _, c := range clients {
		if c.hasPut {
			err = errors.Join(err, c.getExactly(c.lastPut))
		}
	}
	return err
}

func (c *client) entry(i uint64) (key, value []byte) {
	key = c.shape.AppendKey(c.key, i)
	return key, c.shape.AppendValue(c.value, key, c.version)
}

func (c *client) put(i uint64) error {
	c.lastPut, c.hasPut = i, true
	return c.store.put(c.entry(i))
}

func (c *client) overwrite() error { return c.put(c.rand.Below(c.keys)) }

func (c *client) insert() error {
	c.nextInsert++
	c.inserted++
	return c.put(c.nextInsert - 1)
}

func (c *client) get(i uint64) error {
	key := c.shape.AppendKey(c.key, i)
	value, found, err := c.reader.get(c.value, key)
	if err == nil && (!found || !c.shape.Matches(key, value)) {
		return fmt.Errorf("%w: key %s is missing or has another's value", errWrongResult, key)
	}
	return err
}

// getExactly compares every byte with the client's version. It is not timed.
func (c *client) getExactly(i uint64) error {
	key, want := c.entry(i)
	value, found, err := c.reader.get(nil, key)
	if err == nil && (!found || !bytes.Equal(value, want)) {
		return fmt.Errorf("%w: key %s does not have the value last written", errWrongResult, key)
	}
	return err
}

func (c *client) getPresent() error { return c.get(c.rand.Below(c.keys)) }

func (c *client) getAbsent() error {
	key := c.shape.AppendAbsentKey(c.key, c.rand.Below(c.keys))
	_, found, err := c.reader.get(c.value, key)
	if found {
		return fmt.Errorf("%w: key %s was never written", errWrongResult, key)
	}
	return err
}

// seek reads n entries from key number i on.
func (c *client) seek(i, n uint64) error { return c.seekSkimming(i, n, skimEntries) }

func (c *client) seekSkimming(i, n, skim uint64) error {
	key := c.shape.AppendKey(c.key, i)
	c.check = newScanCheck(&c.shape, n, skim)
	if err := c.reader.scan(key, &c.check); err != nil {
		return err
	}
	short := c.check.wanted() > 0
	if short && skim > 0 && !c.check.wrong {
		return c.seekSkimming(i, n, 0) // to see whether it ended with the store
	}
	if c.check.wrong || short && c.check.last.Less(c.lastKey) || c.check.first != workload.DigitsOf(key) {
		return fmt.Errorf("%w: in the %d entries from key %s", errWrongResult, n, key)
	}
	return nil
}

func (c *client) seek50() error { return c.seek(c.rand.Below(c.keys), 50) }

// scanFirst reads the store's first n entries.
func (c *client) scanFirst(n uint64) error {
	c.check = newScanCheck(&c.shape, n, skimEntries)
	if err := c.reader.scan([]byte{0}, &c.check); err != nil {
		return err
	}
	if c.check.wrong || c.check.wanted() > 0 {
		return fmt.Errorf("%w: in the first %d entries", errWrongResult, n)
	}
	return nil
}

// scanAll expects the keys of the fill and no others.
func (c *client) scanAll() error { return c.scanAllSkimming(skimEntries) }

func (c *client) scanAllSkimming(skim uint64) error {
	c.check = newScanCheck(&c.shape, math.MaxUint64, skim)
	if err := c.reader.scan([]byte{0}, &c.check); err != nil {
		return err
	}
	if seen := math.MaxUint64 - c.check.wanted(); c.check.wrong || seen != c.keys {
		return fmt.Errorf("%w: a scan gave %d good entries of %d", errWrongResult, seen, c.keys)
	}
	return nil
}
