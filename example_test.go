package tamis_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"time"

	"github.com/tamisdb/tamis"
	"github.com/tamisdb/tamis/vfs"
)

func Example() {
	dir, err := os.MkdirTemp("", "fruit")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)

	db, err := tamis.Open(dir, nil)
	if err != nil {
		log.Fatal(err)
	}
	defer db.Close()
	if err := db.Put([]byte("apple"), []byte("red")); err != nil { // on disk when it returns
		log.Fatal(err)
	}
	value, err := db.Get([]byte("apple"))
	fmt.Println(string(value), err)
	// Output: red <nil>
}

// inMemory returns a store that holds the keys, each with its position as its value.
func inMemory(keys ...string) *tamis.DB {
	db, err := tamis.Open("store", &tamis.Options{FS: vfs.NewMem()})
	if err != nil {
		log.Fatal(err)
	}
	for i, key := range keys {
		if err := db.Put([]byte(key), fmt.Append(nil, i)); err != nil {
			log.Fatal(err)
		}
	}
	return db
}

func ExampleDB_Iter() {
	db := inMemory("team/1", "user/ada", "user/bob")
	defer db.Close()

	it := db.Iter(tamis.Prefix([]byte("user/")))
	for key, value := range it.Backward() {
		fmt.Printf("%s=%s\n", key, value)
	}
	if err := it.Close(); err != nil {
		log.Fatal(err)
	}
	// Output:
	// user/bob=2
	// user/ada=1
}

func ExampleRange_After() {
	db := inMemory("a", "b", "c", "d", "e")
	defer db.Close()

	var last []byte
	for range 3 {
		var page []string
		it := db.Iter(tamis.Range{}.After(last))
		for len(page) < 2 && it.Next() {
			page, last = append(page, string(it.Key())), bytes.Clone(it.Key())
		}
		fmt.Println(page, it.Close())
	}
	// Output:
	// [a b] <nil>
	// [c d] <nil>
	// [e] <nil>
}

func ExampleBucket() {
	db := inMemory()
	defer db.Close()

	tenant := db.Bucket("acme")
	if err := tenant.Bucket("orders").Put([]byte("17"), []byte("rye")); err != nil {
		log.Fatal(err)
	}
	fmt.Println(tenant.Buckets())
	if err := tenant.Drop(); err != nil {
		log.Fatal(err)
	}
	fmt.Println(db.Buckets())
	// Output:
	// [orders] <nil>
	// [] <nil>
}

func ExampleDB_Add() {
	db := inMemory()
	defer db.Close()

	for range 3 {
		tries, err := db.Add([]byte("logins/ada"), 1, tamis.TTL(time.Minute))
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println("allowed:", tries <= 2)
	}
	// Output:
	// allowed: true
	// allowed: true
	// allowed: false
}

func ExampleDB_GetMany() {
	db := inMemory("apple", "lime")
	defer db.Close()

	values, err := db.GetMany([][]byte{[]byte("apple"), []byte("fig"), []byte("lime")})
	if err != nil {
		log.Fatal(err)
	}
	for _, value := range values {
		fmt.Printf("%q %v\n", value, value != nil)
	}
	// Output:
	// "0" true
	// "" false
	// "1" true
}

func ExampleDB_Apply() {
	db := inMemory("cart/1", "cart/2")
	defer db.Close()

	var b tamis.Batch
	b.DeleteRange(tamis.Prefix([]byte("cart/")))
	b.Put([]byte("order/7"), []byte("paid"))
	if err := db.Apply(&b); err != nil {
		log.Fatal(err)
	}
	fmt.Println(db.Has([]byte("cart/1")))
	fmt.Println(db.Has([]byte("order/7")))
	// Output:
	// false <nil>
	// true <nil>
}

func ExampleDB_Update() {
	db := inMemory("draft")
	defer db.Close()

	err := db.Update(context.Background(), func(tx *tamis.Tx) error {
		value, err := tx.Get([]byte("draft"))
		if err != nil {
			return err
		}
		return errors.Join(tx.Put([]byte("final"), value), tx.Delete([]byte("draft")))
	})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(db.Has([]byte("final")))
	// Output: true <nil>
}

func ExampleDB_PutIfAbsent() {
	db := inMemory()
	defer db.Close()

	for range 2 {
		fmt.Println(db.PutIfAbsent([]byte("lease"), []byte("mine"), tamis.TTL(time.Hour)))
	}
	// Output:
	// true <nil>
	// false <nil>
}

func ExampleDB_Snapshot() {
	db := inMemory("apple")
	defer db.Close()

	before := db.Snapshot()
	defer before.Close()
	if err := db.Delete([]byte("apple")); err != nil {
		log.Fatal(err)
	}
	fmt.Println(before.Has([]byte("apple")))
	fmt.Println(db.Has([]byte("apple")))
	// Output:
	// true <nil>
	// false <nil>
}

func ExampleDB_Explain() {
	db := inMemory("apple", "pear")
	defer db.Close()
	if err := db.Flush(); err != nil {
		log.Fatal(err)
	}

	trace, err := db.Explain([]byte("fig"))
	if err != nil {
		log.Fatal(err)
	}
	for _, step := range trace.Steps {
		fmt.Printf("level %d: %s, %d reads\n", step.Level, step.Outcome, step.BlockReads)
	}
	// Output:
	// level -1: absent, 0 reads
	// level 6: filter said no, 0 reads
}

func ExampleRestore() {
	db := inMemory("apple")
	defer db.Close()

	var backup bytes.Buffer
	if err := db.Backup(context.Background(), &backup); err != nil {
		log.Fatal(err)
	}
	opts := &tamis.Options{FS: vfs.NewMem()}
	if err := tamis.Restore(context.Background(), &backup, "copy", opts); err != nil {
		log.Fatal(err)
	}
	restored, err := tamis.Open("copy", opts)
	if err != nil {
		log.Fatal(err)
	}
	defer restored.Close()
	fmt.Println(restored.Has([]byte("apple")))
	// Output: true <nil>
}

func ExampleExpiresAt() {
	db := inMemory()
	defer db.Close()

	for _, year := range []int{2001, 2201} {
		end := time.Date(year, time.January, 1, 0, 0, 0, 0, time.UTC)
		if err := db.Put([]byte("licence"), []byte("granted"), tamis.ExpiresAt(end)); err != nil {
			log.Fatal(err)
		}
		fmt.Println(db.Has([]byte("licence")))
	}
	// Output:
	// false <nil>
	// true <nil>
}

func ExampleDB_Begin() {
	db := inMemory("seat")
	defer db.Close()

	first, second := db.Begin(), db.Begin()
	for _, tx := range []*tamis.Tx{first, second} {
		_, err := tx.Get([]byte("seat"))
		if err := errors.Join(err, tx.Put([]byte("seat"), []byte("taken"))); err != nil {
			log.Fatal(err)
		}
	}
	fmt.Println(first.Commit())
	fmt.Println(errors.Is(second.Commit(), tamis.ErrConflict))
	// Output:
	// <nil>
	// true
}

func ExampleDB_Stats() {
	db := inMemory("apple", "pear")
	defer db.Close()
	if err := db.Flush(); err != nil {
		log.Fatal(err)
	}

	for _, key := range []string{"fig", "lime", "pear"} {
		if _, err := db.Has([]byte(key)); err != nil {
			log.Fatal(err)
		}
	}
	s := db.Stats()
	fmt.Printf("%d lookups, %d reads saved, %d made\n", s.Gets, s.Filter.Skips, s.BlockReads)
	// Output: 3 lookups, 2 reads saved, 1 made
}

func ExampleDB_Changes() {
	db := inMemory("order/1", "user/ada", "order/2")
	defer db.Close()
	if err := db.Delete([]byte("order/1")); err != nil {
		log.Fatal(err)
	}

	var position tamis.Position // the start; save a later one, and resume from there
	for change, err := range db.Changes(context.Background(), tamis.Prefix([]byte("order/")), position) {
		if err != nil {
			log.Fatal(err)
		}
		for op := range change.Batch.All() {
			if op.Kind == tamis.OpDelete {
				fmt.Printf("%s is gone\n", op.Key)
				return
			}
			fmt.Printf("%s is %s\n", op.Key, op.Value)
		}
	}
	// Output:
	// order/1 is 0
	// order/2 is 2
	// order/1 is gone
}
