package main

import "fmt"

// manyKeys is how many keys one batched lookup has.
const manyKeys = 64

// A manyReader has a call for several keys. It shows check each value, or nil, in the keys' order.
type manyReader interface {
	getMany(keys *batch, check func(i int, value []byte)) error
}

// getManyPresent is a loop of lookups in an engine that has no better way.
func (c *client) getManyPresent() error {
	many, ok := c.reader.(manyReader)
	if !ok {
		for range manyKeys {
			if err := c.getPresent(); err != nil {
				return err
			}
		}
		return nil
	}
	keys := &c.manyKeys
	keys.keys, keys.keyBytes = keys.keys[:0], c.shape.KeyBytes()
	for range manyKeys {
		keys.keys = c.shape.AppendKey(keys.keys, c.rand.Below(c.keys))
	}
	right := 0
	err := many.getMany(keys, func(i int, value []byte) {
		if c.shape.Matches(keys.key(i), value) {
			right++
		}
	})
	if err == nil && right != manyKeys {
		return fmt.Errorf("%w: %d of %d keys have their own value", errWrongResult, right, manyKeys)
	}
	return err
}
