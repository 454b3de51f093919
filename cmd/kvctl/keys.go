package main

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/tamisdb/tamis"
	"github.com/tamisdb/tamis/internal/batch"
)

func newPut(con *console) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "put DIR KEY [VALUE]",
		Short: "Set a key's value",
		Long: `Set a key's value. With no VALUE, it is all of standard input.
If DIR is missing, put creates the store.`,
		Example: `  kvctl put store greeting hello
  kvctl put store session:42 ada --ttl 30m
  kvctl put store logo < logo.png
  kvctl put store -- balance -5`,
		Args: argsOfUse,
	}
	names, n, ttl, wait := bucketFlag(cmd), notationFlags(cmd), ttlFlag(cmd), waitFlag(con, cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		key, err := names.storedKey(args[1], *n)
		if err != nil {
			return err
		}
		var value []byte
		if len(args) == 3 {
			value, err = n.parse(args[2])
		} else {
			if con.inTerminal {
				con.notef("Type the value, and end it with Ctrl-D.")
			}
			value, err = readValue(con.stdin(cmd.Context()), *n)
		}
		if err == nil { // before a store is made for it
			err = (&batch.Op{Kind: batch.Put, Key: key, Value: value}).Check()
		}
		if err != nil {
			return err
		}
		return wait.withStore(args[0], nil, func(db *tamis.DB) error { return db.Put(key, value, ttl.options()...) })
	}
	return cmd
}

func readValue(r io.Reader, n notation) ([]byte, error) {
	limit := int64(batch.MaxValueBytes)
	if !n.literal() {
		limit = 2*limit + int64(len("0x\r\n"))
	}
	text, err := io.ReadAll(io.LimitReader(r, limit+1))
	switch {
	case err != nil:
		return nil, fmt.Errorf("standard input: %w", err)
	case int64(len(text)) > limit:
		return nil, fmt.Errorf("standard input is too large: the limit for a value is %d MiB", batch.MaxValueBytes>>20)
	case n.literal():
		return text, nil
	}
	return n.parse(string(bytes.TrimRight(text, "\r\n"))) // in either notation, a line break is not data
}

func newGet(con *console) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "get DIR KEY",
		Short: "Print a key's value",
		Long: `Print a key's value, byte for byte. A newline is added only on a terminal.
If the key has no value, the exit status is 1.`,
		Example: `  kvctl get store greeting
  kvctl get store logo > logo.png
  kvctl get store --escaped 'id\x00\x07'`,
		Args: argsOfUse,
	}
	names, n := bucketFlag(cmd), notationFlags(cmd)
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		in, bucketErr := names.parse(*n)
		key, keyErr := n.parse(args[1])
		err := cmp.Or(bucketErr, keyErr)
		if err != nil {
			return err
		}
		var value []byte
		err = con.withReader(args[0], func(db *tamis.DB) (err error) {
			value, err = in.reader(db).Get(key)
			return err
		})
		if errors.Is(err, tamis.ErrNotFound) {
			return fmt.Errorf("%w: %s%s", tamis.ErrNotFound, n.quote(key), n.hint(args[1]))
		} else if err != nil {
			return err
		}
		if n.hex {
			value = n.append(nil, value)
		}
		if con.outTerminal && !bytes.HasSuffix(value, []byte("\n")) {
			value = append(value, '\n')
		}
		_, err = con.out.Write(value)
		return err
	}
	return cmd
}

func newDelete(con *console) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "delete DIR [KEY...]",
		Short: "Delete keys, or a range of keys",
		Long: `Delete some keys, or a range of keys, in one atomic write. A key that has no
value is no error. Only --all deletes everything: an empty prefix or bound, as
from a variable that is not set, is refused.

With --dry-run it lists the keys that it would delete, each with the buckets
that it is in, and changes nothing. That needs no lock.`,
		Example: `  kvctl delete store greeting logo
  kvctl delete store --prefix session: --dry-run
  kvctl delete store --prefix session:
  kvctl delete store --from log:2024 --to log:2025
  kvctl delete store --bucket tenants --bucket acme --all`,
		Args: argsOfUse,
	}
	names, n, bounds := bucketFlag(cmd), notationFlags(cmd), rangeFlags(cmd)
	all := cmd.Flags().Bool("all", false, "delete every key, in the buckets inside too")
	dryRun := cmd.Flags().Bool("dry-run", false, "list the keys that would be deleted, and change nothing")
	wait := waitFlag(con, cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		ways := 0
		for _, given := range []bool{len(args) > 1, bounds.given(), *all} {
			if given {
				ways++
			}
		}
		if ways != 1 {
			return usageError(cmd, "say what to delete in one way: keys, a range (--prefix, --from, --to) or --all")
		}
		in, err := names.parse(*n)
		if err != nil {
			return err
		}
		if texts := args[1:]; len(texts) > 0 {
			keys, err := parseKeys(texts, *n)
			switch {
			case err != nil:
				return err
			case *dryRun:
				return previewKeys(con, args[0], in, keys, texts, *n)
			}
			return deleteKeys(con, wait, args[0], in, keys, texts, *n)
		}
		r, err := bounds.parseStrictly(*n) // under --all, it has no bound
		switch {
		case err != nil:
			return err
		case *dryRun:
			return previewRange(cmd.Context(), con, args[0], in, in.within(r), *n)
		}
		return deleteRange(con, wait, args[0], in.within(r))
	}
	return cmd
}

func parseKeys(texts []string, n notation) ([][]byte, error) {
	keys := make([][]byte, len(texts))
	for i, text := range texts {
		var err error
		if keys[i], err = n.parse(text); err != nil {
			return nil, err
		}
	}
	return keys, nil
}

func deleteKeys(con *console, wait *lockWait, dir string, in scope, keys [][]byte, texts []string, n notation) error {
	return wait.withExisting(dir, func(db *tamis.DB) error {
		var b tamis.Batch
		for i, key := range keys {
			// An error must not stop the delete, which is one way to be rid of a damaged value.
			if has, err := db.Has(in.key(key)); err == nil && !has {
				con.notef("%s had no value%s", n.quote(key), n.hint(texts[i]))
			}
			b.Delete(in.key(key))
		}
		return db.Apply(&b)
	})
}

func deleteRange(con *console, wait *lockWait, dir string, r tamis.Range) error {
	// The delete takes no time, however much it covers, so the count must not either.
	const most = 100_000
	var keys string
	err := wait.withExisting(dir, func(db *tamis.DB) error {
		count, it := 0, db.Keys(r)
		for count <= most && it.Next() {
			count++
		}
		if keys = counted(count, "key"); it.Close() != nil || count > most {
			keys = "at least " + counted(min(count, most), "key")
		}
		return db.DeleteRange(r)
	})
	if err == nil {
		con.notef("Deleted %s.", keys)
	}
	return err
}
