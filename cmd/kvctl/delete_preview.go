package main

import (
	"context"
	"fmt"

	"github.com/tamisdb/tamis"
	"github.com/tamisdb/tamis/internal/batch"
)

// previewKeys is deleteKeys under --dry-run.
func previewKeys(con *console, dir string, in scope, keys [][]byte, texts []string, n notation) error {
	for _, key := range keys {
		op := batch.Op{Kind: batch.Delete, Key: in.key(key)}
		if err := op.Check(); err != nil {
			return err
		}
	}
	listed := map[string]bool{}
	err := con.withReader(dir, func(db *tamis.DB) error {
		for i, key := range keys {
			has, err := db.Has(in.key(key))
			switch {
			case err != nil:
				return err
			case !has:
				con.notef("%s has no value%s", n.quote(key), n.hint(texts[i]))
			case !listed[string(key)]:
				listed[string(key)] = true
				con.printf("%s\n", in.placeOf(in.key(key), n).columns())
			}
		}
		return nil
	})
	if err == nil {
		con.notef("Would delete %s.", counted(len(listed), "key"))
	}
	return err
}

// previewRange is deleteRange under --dry-run.
func previewRange(ctx context.Context, con *console, dir string, in scope, r tamis.Range, n notation) error {
	op := batch.Op{Kind: batch.DeleteRange, Key: r.Start, Value: r.End}
	if err := op.Check(); err != nil {
		return err
	}
	db, err := con.openForOnePass(dir)
	if err != nil {
		return err
	}
	var count int64
	err = useAndClose(dir, db, func(db *tamis.DB) error {
		for it, err := range entries(ctx, db.Keys, r, false) {
			if err != nil {
				return err
			}
			if _, err := fmt.Fprintln(con.out, in.placeOf(it.Key(), n).columns()); err != nil {
				return err
			}
			count++
		}
		return nil
	})
	if err == nil {
		con.notef("Would delete %s.", counted(count, "key"))
	}
	return err
}
