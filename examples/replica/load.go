package main

import (
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/tamisdb/tamis"
)

// lastCommitKey holds the number of the store's last commit. They count from 1.
var lastCommitKey = []byte("last commit")

func readingKey(n int64) []byte { return fmt.Appendf(nil, "reading/%09d", n) }
func sensorKey(n int64) []byte  { return fmt.Appendf(nil, "sensor/%02d", n%100) }

// commitNumber returns the nth commit of a made-up load, which has each kind of write.
func commitNumber(n int64) *tamis.Batch {
	number := strconv.AppendInt(nil, n, 10)
	var b tamis.Batch
	b.Put(lastCommitKey, number)
	b.Put(readingKey(n), fmt.Appendf(nil, "%0200d", n))
	b.Put(sensorKey(n), number, tamis.TTL(24*time.Hour))
	if n%7 == 0 {
		b.Delete(sensorKey(n + 50))
	}
	if n%100 == 0 {
		b.DeleteRange(tamis.Range{Start: readingKey(n - 20), End: readingKey(n - 10)})
	}
	return &b
}

// lastCommit returns how far the load has come in a store.
func lastCommit(db *tamis.DB) (int64, error) {
	number, err := db.Get(lastCommitKey)
	if errors.Is(err, tamis.ErrNotFound) {
		return 0, nil
	}
	if err != nil {
		return 0, err
	}
	return strconv.ParseInt(string(number), 10, 64)
}
