package readamp

import (
	"errors"
	"math"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/tamisdb/tamis/internal/hidden"
	"github.com/tamisdb/tamis/internal/pagecache"
	"github.com/tamisdb/tamis/internal/seal"
	"github.com/tamisdb/tamis/internal/storedir"
	"github.com/tamisdb/tamis/sstable"
	"github.com/tamisdb/tamis/vfs"
)

// A counter is a file system that counts the reads of tables. It tells data
// blocks from filter and index pages by their place in the file, and so owes
// nothing to the store's own counters.
type counter struct {
	vfs.FS
	keys                 *seal.Ring
	blocks, pages, bytes atomic.Int64

	mu        sync.Mutex
	dataBytes map[string]int64 // kept, since a store of many tables reopens them in mid-lookup
	touched   []string         // the tables that were read since the last chill
	cold      bool             // fixed
}

func newCounter(keys *seal.Ring) *counter {
	return &counter{FS: vfs.OS(), keys: keys, dataBytes: map[string]int64{}}
}

// chill drops the tables that were read from the page cache, in a cold pass.
func (c *counter) chill() (err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, name := range c.touched {
		err = errors.Join(err, pagecache.Drop(name))
	}
	c.touched = c.touched[:0]
	return err
}

func (c *counter) reset() {
	c.blocks.Store(0)
	c.pages.Store(0)
	c.bytes.Store(0)
}

func (c *counter) Open(name string) (vfs.File, error) {
	file, err := c.FS.Open(name)
	var dataBytes int64
	switch {
	case err == nil && strings.HasSuffix(name, storedir.TableSuffix):
		dataBytes, err = c.dataBytesOf(name, file)
	case err == nil && strings.HasSuffix(name, storedir.BlobSuffix):
		dataBytes = math.MaxInt64 // a large value counts as a data block
	default:
		return file, err
	}
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	if fetcher, ok := file.(hidden.Fetcher); ok {
		fetcher.StopReadahead() // as the store would, if it saw the file
	}
	return &countedTable{file, c, name, dataBytes}, nil
}

func (c *counter) dataBytesOf(name string, file vfs.File) (int64, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if known, ok := c.dataBytes[name]; ok {
		return known, nil
	}
	size, err := file.Size()
	if err != nil {
		return 0, err
	}
	key, err := seal.FindKey(file, name, size)
	if err != nil {
		return 0, err
	}
	info, err := sstable.NewReader(c.keys.Key(key, name).With(file), size, sstable.ReaderOptions{Name: name}).Info()
	if err != nil {
		return 0, err
	}
	c.dataBytes[name] = info.DataBytes
	return info.DataBytes, nil
}

type countedTable struct {
	vfs.File
	counter   *counter
	name      string
	dataBytes int64
}

func (t *countedTable) ReadAt(p []byte, offset int64) (int, error) {
	if offset < t.dataBytes {
		t.counter.blocks.Add(1)
	} else {
		t.counter.pages.Add(1)
	}
	if t.counter.cold {
		t.counter.mu.Lock()
		t.counter.touched = append(t.counter.touched, t.name)
		t.counter.mu.Unlock()
	}
	n, err := t.File.ReadAt(p, offset)
	t.counter.bytes.Add(int64(n))
	return n, err
}
