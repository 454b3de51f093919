package tamis_test

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"path/filepath"
	"time"

	"github.com/tamisdb/tamis"
	"github.com/tamisdb/tamis/archive"
	"github.com/tamisdb/tamis/vfs"
)

// The manual quotes these examples, and TestDocsQuoteExamples holds it to their text.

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

// tempDir returns a new directory, which the caller removes.
func tempDir() string {
	dir, err := os.MkdirTemp("", "tamis")
	if err != nil {
		log.Fatal(err)
	}
	return dir
}

func ExampleOpen() {
	dir := tempDir()
	defer os.RemoveAll(dir)

	db, err := tamis.Open(dir, &tamis.Options{MemoryBytes: 64 << 20}) // or nil, for the defaults
	if err != nil {
		log.Fatal(err)
	}
	defer db.Close()
	// Output:
}

func ExampleOpen_readOnly() {
	dir := tempDir()
	defer os.RemoveAll(dir)

	writer, err := tamis.Open(dir, &tamis.Options{LockTimeout: 10 * time.Second})
	if err != nil {
		log.Fatal(err)
	}
	defer writer.Close()
	reader, err := tamis.Open(dir, &tamis.Options{ReadOnly: true}) // usually in another process
	if err != nil {
		log.Fatal(err)
	}
	defer reader.Close()

	if err := writer.Put([]byte("apple"), []byte("red")); err != nil {
		log.Fatal(err)
	}
	fmt.Println(reader.Has([]byte("apple")))
	if err := reader.Refresh(); err != nil {
		log.Fatal(err)
	}
	fmt.Println(reader.Has([]byte("apple")))
	// Output:
	// false <nil>
	// true <nil>
}

func ExampleOpen_private() {
	parent := tempDir()
	defer os.RemoveAll(parent)
	dir := filepath.Join(parent, "store")

	if err := os.MkdirAll(dir, 0o700); err != nil {
		log.Fatal(err)
	}
	db, err := tamis.Open(dir, nil)
	if err != nil {
		log.Fatal(err)
	}
	defer db.Close()
	// Output:
}

func ExampleOptions() {
	dir := tempDir()
	defer os.RemoveAll(dir)

	db, err := tamis.Open(dir, &tamis.Options{
		Compression: tamis.Zstd,
		Filter:      tamis.FilterOptions{Policy: tamis.FilterRibbon},
	})
	if err != nil {
		log.Fatal(err)
	}
	defer db.Close()
	// Output:
}

func ExampleDB_Get() {
	db := inMemory()
	defer db.Close()

	key := []byte("apple")
	if err := db.Put(key, []byte("red")); err != nil {
		log.Fatal(err)
	}
	value, err := db.Get(key)
	fmt.Println(string(value), err)

	if err := db.Delete(key); err != nil {
		log.Fatal(err)
	}
	_, err = db.Get(key)
	fmt.Println(errors.Is(err, tamis.ErrNotFound))
	// Output:
	// red <nil>
	// true
}

func ExampleDurability() {
	db := inMemory()
	defer db.Close()

	for i := range 1000 {
		key := fmt.Appendf(nil, "event/%04d", i)
		if err := db.Put(key, []byte("click"), tamis.Buffered); err != nil {
			log.Fatal(err)
		}
	}
	if err := db.Sync(); err != nil { // one sync for all of them
		log.Fatal(err)
	}
	// Output:
}

func ExampleDB_Keys() {
	db := inMemory()
	defer db.Close()

	if err := db.Put([]byte("image/cat"), make([]byte, 1<<20)); err != nil {
		log.Fatal(err)
	}
	it := db.Keys(tamis.Prefix([]byte("image/")))
	for it.Next() {
		fmt.Printf("%s has %d bytes\n", it.Key(), it.ValueLen())
	}
	if err := it.Close(); err != nil {
		log.Fatal(err)
	}
	// Output: image/cat has 1048576 bytes
}

func ExampleDB_DeleteRange() {
	db := inMemory("tenant/42/name", "tenant/43/name")
	defer db.Close()

	tenant := tamis.Prefix([]byte("tenant/42/"))
	if err := db.DeleteRange(tenant); err != nil {
		log.Fatal(err)
	}
	// Optional: free the space now, instead of in the background.
	if err := db.Compact(context.Background(), tenant); err != nil {
		log.Fatal(err)
	}
	fmt.Println(db.Has([]byte("tenant/42/name")))
	fmt.Println(db.Has([]byte("tenant/43/name")))
	// Output:
	// false <nil>
	// true <nil>
}

func ExampleTTL() {
	db := inMemory()
	defer db.Close()

	key := []byte("token/ada")
	if err := db.Put(key, []byte("secret"), tamis.TTL(time.Hour)); err != nil {
		log.Fatal(err)
	}
	expiry, err := db.Expiry(key)
	fmt.Println(time.Until(expiry).Round(time.Hour), err)
	// Output: 1h0m0s <nil>
}

func Example_queue() {
	db := inMemory()
	defer db.Close()

	for n, job := range []string{"wash", "dry"} {
		key := binary.BigEndian.AppendUint64(nil, uint64(n)) // sorts as the numbers do
		if err := db.Bucket("jobs").Put(key, []byte(job)); err != nil {
			log.Fatal(err)
		}
	}

	var job string
	err := db.Update(context.Background(), func(tx *tamis.Tx) error {
		job = "" // the function may run again
		jobs := tx.Bucket("jobs")
		it := jobs.Iter(tamis.Range{}) // Update closes it
		if !it.First() {
			return it.Err() // nil if the queue is empty
		}
		job = string(it.Value())
		return jobs.Delete(it.Key())
	})
	fmt.Println(job, err)
	// Output: wash <nil>
}

func ExampleDB_Iter() {
	db := inMemory("team/1", "user/ada", "user/bob")
	defer db.Close()

	it := db.Iter(tamis.Prefix([]byte("user/")))
	for key, value := range it.All() { // or it.Backward()
		fmt.Printf("%s=%s\n", key, value)
	}
	if err := it.Close(); err != nil { // an error also ends the loop
		log.Fatal(err)
	}
	// Output:
	// user/ada=1
	// user/bob=2
}

func ExampleRange_After() {
	db := inMemory("order/1", "order/2", "order/3")
	defer db.Close()

	const pageSize = 2
	var last []byte // nil for the first page
	for {
		var page []string
		it := db.Iter(tamis.Prefix([]byte("order/")).After(last))
		for len(page) < pageSize && it.Next() {
			page = append(page, string(it.Key()))
			last = bytes.Clone(it.Key())
		}
		if err := it.Close(); err != nil {
			log.Fatal(err)
		}
		if len(page) == 0 {
			break
		}
		fmt.Println(page)
	}
	// Output:
	// [order/1 order/2]
	// [order/3]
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

	keys := [][]byte{[]byte("apple"), []byte("fig"), []byte("lime")}
	values, err := db.GetMany(keys)
	if err != nil {
		log.Fatal(err)
	}
	for i, value := range values {
		if value == nil {
			fmt.Printf("%s is absent\n", keys[i])
		}
	}
	// Output: fig is absent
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
	ctx := context.Background()

	var position tamis.Position // the start of a store that began empty
	for change, err := range db.Changes(ctx, tamis.Prefix([]byte("order/")), position) {
		if err != nil {
			log.Fatal(err)
		}
		for op := range change.Batch.All() {
			switch op.Kind {
			case tamis.OpPut:
				fmt.Printf("%s is %s\n", op.Key, op.Value)
			case tamis.OpDelete:
				fmt.Printf("%s is gone\n", op.Key)
				return // a real listener would go on
			case tamis.OpDeleteRange:
				fmt.Printf("%q up to %q is gone\n", op.Range.Start, op.Range.End)
			}
		}
	}
	// Output:
	// order/1 is 0
	// order/2 is 2
	// order/1 is gone
}

func ExampleSnapshot_Position() {
	db, replica := inMemory("apple"), inMemory()
	defer db.Close()
	defer replica.Close()
	ctx := context.Background()

	snapshot := db.Snapshot()
	defer snapshot.Close()
	position := snapshot.Position() // from this call on, the store keeps the later changes

	it := snapshot.Iter(tamis.Range{})
	for key, value := range it.All() {
		if err := replica.Put(key, value, tamis.ExpiresAt(it.Expiry())); err != nil {
			log.Fatal(err)
		}
	}
	if err := it.Close(); err != nil {
		log.Fatal(err)
	}

	if err := db.Put([]byte("pear"), []byte("green")); err != nil { // not in the snapshot
		log.Fatal(err)
	}
	for change, err := range db.Changes(ctx, tamis.Range{}, position) {
		if err != nil {
			log.Fatal(err)
		}
		if err := replica.Apply(change.Batch); err != nil {
			log.Fatal(err)
		}
		if change.Batch.Len() > 0 {
			break // a real replica would go on
		}
	}
	fmt.Println(replica.Has([]byte("apple")))
	fmt.Println(replica.Has([]byte("pear")))
	// Output:
	// true <nil>
	// true <nil>
}

func ExamplePosition() {
	db, replica := inMemory("order/1"), inMemory()
	defer db.Close()
	defer replica.Close()
	ctx := context.Background()

	saved := replica.Bucket("replication").Key([]byte("position"))
	var position tamis.Position
	text, err := replica.Get(saved)
	if err == nil {
		err = position.UnmarshalText(text)
	}
	if err != nil && !errors.Is(err, tamis.ErrNotFound) {
		log.Fatal(err)
	}
	for change, err := range db.Changes(ctx, tamis.Prefix([]byte("order/")), position) {
		if err != nil {
			log.Fatal(err)
		}
		change.Batch.Put(saved, []byte(change.Position.String())) // one commit for the data and its position
		if err := replica.Apply(change.Batch); err != nil {
			log.Fatal(err)
		}
		break // a real replica would go on
	}
	fmt.Println(replica.Has([]byte("order/1")))
	// Output: true <nil>
}

func ExampleDB_Checkpoint() {
	db := inMemory("apple")
	defer db.Close()

	if err := db.Checkpoint("before-migration"); err != nil {
		log.Fatal(err)
	}
	// Output:
}

func ExampleDB_Backup() {
	db, dir, ctx := inMemory("apple"), tempDir(), context.Background()
	defer db.Close()
	defer os.RemoveAll(dir)

	file, err := os.OpenFile(filepath.Join(dir, "monday.backup"), os.O_CREATE|os.O_EXCL|os.O_RDWR, 0o600)
	if err != nil {
		log.Fatal(err)
	}
	defer file.Close()
	if err := db.Backup(ctx, file); err != nil {
		log.Fatal(err)
	}
	if err := file.Sync(); err != nil { // Backup does not sync or close it
		log.Fatal(err)
	}

	if _, err := file.Seek(0, io.SeekStart); err != nil {
		log.Fatal(err)
	}
	if err := tamis.Restore(ctx, file, filepath.Join(dir, "restored"), nil); err != nil {
		log.Fatal(err)
	}
	// Output:
}

func Example_archive() {
	dir, ctx := tempDir(), context.Background()
	defer os.RemoveAll(dir)

	db, err := tamis.Open(filepath.Join(dir, "store"), &tamis.Options{KeepChangesBytes: 1 << 30})
	if err != nil {
		log.Fatal(err)
	}
	defer db.Close()
	backups := archive.Dir(filepath.Join(dir, "backups"))
	for _, key := range []string{"apple", "pear"} {
		if err := db.Put([]byte(key), nil); err != nil {
			log.Fatal(err)
		}
		point, err := archive.Save(ctx, db, backups)
		fmt.Println("full:", point.Full, err)
	}

	var at time.Time // zero for the latest point; otherwise the last point at or before this time
	if err := archive.Restore(ctx, backups, at, filepath.Join(dir, "restored"), nil); err != nil {
		log.Fatal(err)
	}
	// Output:
	// full: true <nil>
	// full: false <nil>
}

func Example_continuousBackup() {
	db, dir := inMemory("apple"), tempDir()
	defer db.Close()
	defer os.RemoveAll(dir)
	backups := archive.Dir(dir)
	ctx, cancel := context.WithTimeout(context.Background(), 100*time.Millisecond)
	defer cancel()

	for ctx.Err() == nil {
		err := archive.Follow(ctx, db, backups, &archive.FollowOptions{Keep: 7 * 24 * time.Hour})
		log.Print("the backup has stopped: ", err)
		select { // pause before the next try
		case <-ctx.Done():
		case <-time.After(10 * time.Second):
		}
	}
	// Output:
}

func ExampleLoad_onDisk() {
	dir, ctx := tempDir(), context.Background()
	defer os.RemoveAll(dir)

	err := tamis.Load(ctx, dir, nil, func(put func(key, value []byte, opts ...tamis.WriteOption) error) error {
		for _, key := range []string{"pear", "apple", "lime"} { // in any order
			if err := put([]byte(key), []byte("fresh")); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		log.Fatal(err)
	}
	// Output:
}
