package archive_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/tamisdb/tamis"
	"github.com/tamisdb/tamis/archive"
)

func Example() {
	dir, err := os.MkdirTemp("", "shop")
	check(err)
	defer os.RemoveAll(dir)
	ctx, backups := context.Background(), archive.Dir(filepath.Join(dir, "backups"))
	db, err := tamis.Open(filepath.Join(dir, "store"), &tamis.Options{KeepChangesBytes: 1 << 30})
	check(err)
	defer db.Close()

	check(db.Put([]byte("apple"), []byte("red")))
	good, err := archive.Save(ctx, db, backups)
	check(err)
	check(db.DeleteRange(tamis.Range{})) // a mistake
	bad, err := archive.Save(ctx, db, backups)
	check(err)
	fmt.Println(good.Full, bad.Full)

	check(archive.Restore(ctx, backups, good.Time, filepath.Join(dir, "restored"), nil))
	restored, err := tamis.Open(filepath.Join(dir, "restored"), nil)
	check(err)
	defer restored.Close()
	value, err := restored.Get([]byte("apple"))
	fmt.Println(string(value), err)
	// Output:
	// true false
	// red <nil>
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
