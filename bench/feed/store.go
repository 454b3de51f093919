package main

import (
	"context"
	"fmt"

	"github.com/tamisdb/tamis/internal/workload"
)

var shape = workload.Shape{ValueBytes: 100}

type entry struct{ key, value []byte }

// set makes e key number n, in the memory that it has.
func (e *entry) set(n, version uint64) {
	e.key = shape.AppendKey(e.key[:0], n)
	e.value = shape.AppendValue(e.value[:0], e.key, version)
}

type store interface {
	// commit writes the entries, and returns once they are as durable as the store was opened for.
	commit(entries []entry) error
	// listen gives each put to deliver, until ctx ends or it fails. It may miss those that come as it starts.
	listen(ctx context.Context, deliver func(key, value []byte)) error
	close() error
}

// A subject is a store, and a way to listen to it.
type subject struct {
	name string
	open func(dir string, synced bool) (store, error)
}

func (s subject) String() string { return s.name }

var (
	tamisSubject    = subject{"Tamis", openTamis}
	readOnlySubject = subject{"Tamis, from a `ReadOnly` open", openTamisAndReader}
	badgerSubject   = subject{"Badger", openBadger}
)

// A promise is how durable a commit is on return. Unsynced, both stores survive the death of the process.
type promise struct {
	title  string
	synced bool
}

var promises = []promise{{"Synced", true}, {"Unsynced", false}}

// A commitSize is the number of entries in each commit.
type commitSize int

var commitSizes = []commitSize{1, 1000}

func (s commitSize) String() string {
	if s == 1 {
		return "Single puts"
	}
	return fmt.Sprintf("Batches of %d", int(s))
}
