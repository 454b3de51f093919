package tamis_test

import (
	"strings"
	"sync"
	"sync/atomic"

	"github.com/cespare/xxhash/v2"

	"github.com/tamisdb/tamis/entry"
	"github.com/tamisdb/tamis/internal/faultfs"
	"github.com/tamisdb/tamis/sstable"
	"github.com/tamisdb/tamis/vfs"
)

// A tableWriter is the kind of job that writes a table.
type tableWriter int

const (
	flush tableWriter = iota
	compaction
)

// beforeTableSync returns a file system that calls hook when a table is whole. It takes
// a table for a flush's if it has a key with a value that no table had before.
func beforeTableSync(fs vfs.FS, hook func(tableWriter) error) vfs.FS {
	var seen sync.Map
	return faultfs.Wrap(fs, func(op faultfs.Op) error {
		if op.Kind != faultfs.Sync || !strings.HasSuffix(op.Name, tableSuffix) {
			return nil
		}
		file, err := fs.Open(op.Name)
		if err != nil {
			return err
		}
		defer file.Close()
		size, err := file.Size()
		if err != nil {
			return err
		}
		writer, c := compaction, sstable.NewReader(file, size, sstable.ReaderOptions{}).Cursor()
		defer c.Close()
		for e := c.Seek(nil); e != nil; e = c.Next() {
			_, isOld := seen.LoadOrStore([2]uint64{xxhash.Sum64(e.Key), xxhash.Sum64(e.Value)}, true)
			if !isOld && e.Kind != entry.Delete {
				writer = flush
			}
		}
		return hook(writer)
	})
}

// A gate holds back the syncs of some tables.
type gate struct {
	closed  atomic.Bool
	waiting atomic.Int64
	pass    chan struct{} // lets one through
	opened  sync.Once
}

// open lets all through, for good.
func (g *gate) open() { g.opened.Do(func() { close(g.pass) }) }

// holding returns a file system in memory, in which the gate holds back the tables of one kind of job.
func (g *gate) holding(held tableWriter) vfs.FS {
	g.pass = make(chan struct{})
	return beforeTableSync(vfs.NewMem(), func(writer tableWriter) error {
		if writer == held && g.closed.Load() {
			g.waiting.Add(1)
			<-g.pass
			g.waiting.Add(-1)
		}
		return nil
	})
}
