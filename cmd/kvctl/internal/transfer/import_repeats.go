package transfer

import (
	"bytes"
	"errors"
	"time"

	"github.com/tamisdb/tamis"
)

const (
	// minLookups is how many rows are looked up however small the store is.
	minLookups = 1000
	// A lookup in one sorted run costs about as much as comparing this many keys, or stored bytes.
	keysPerRun, bytesPerRun = 2, 128
	// longestImport is how long a key must live to be sure of a place in the comparison.
	longestImport = 24 * time.Hour
)

// repeatCounter counts the puts of keys that a store has. It looks each key up
// until that has cost as much as a scan would. From then on it only keeps the
// store's view, and compares the keys at the end: a put that added none was a repeat.
type repeatCounter struct {
	db       *tamis.DB
	repeated int64
	lookups  int64           // that are left before the view is taken; negative: it never is
	view     *tamis.Iterator // nil while keys are looked up
	puts     int64           // since the view
}

func newRepeatCounter(db *tamis.DB) *repeatCounter {
	var keys, size int64
	runs := int64(1) // the memtable
	for i, level := range db.Stats().Levels {
		keys, size = keys+int64(level.Keys), size+level.Bytes
		if i == 0 {
			runs += int64(level.Tables)
		} else if level.Tables > 0 {
			runs++
		}
	}
	return &repeatCounter{db: db, lookups: minLookups + max(keys/keysPerRun, size/bytesPerRun)/runs}
}

// add must come before each put. shortLived says that the key may expire before the import ends.
func (c *repeatCounter) add(key []byte, shortLived bool) error {
	switch {
	case shortLived && c.lookups >= 0:
		c.lookups = -1
		if err := c.settle(); err != nil {
			return err
		}
	case c.lookups == 0 && c.view == nil:
		if err := c.db.Flush(); err != nil { // or the view would keep a memtable alive
			return err
		}
		c.view = c.db.Keys(tamis.Range{})
	}
	if c.view != nil {
		c.puts++
		return nil
	}
	c.lookups--
	has, err := c.db.Has(key)
	if has {
		c.repeated++
	}
	return err
}

// settle brings repeated up to date, and lets the view go.
func (c *repeatCounter) settle() error {
	if c.view == nil {
		return nil
	}
	old, now := c.view, c.db.Keys(tamis.Range{})
	c.view, c.repeated = nil, c.repeated+c.puts
	for more := old.First(); now.Next(); {
		for more && bytes.Compare(old.Key(), now.Key()) < 0 {
			more = old.Next()
		}
		if !more || !bytes.Equal(old.Key(), now.Key()) {
			c.repeated--
		}
	}
	return errors.Join(old.Close(), now.Close())
}
