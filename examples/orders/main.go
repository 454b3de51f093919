// Orders shows a small service for several tenants: buckets as tables, ids from a
// counter, an index that transactions keep in step, and pages in both directions.
//
//	go run ./examples/orders
package main

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/tamisdb/tamis"
)

func main() {
	if err := run(context.Background()); err != nil {
		fmt.Fprintln(os.Stderr, "orders:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context) error {
	dir, err := os.MkdirTemp("", "orders")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	db, err := tamis.Open(dir, nil)
	if err != nil {
		return err
	}
	return errors.Join(tour(ctx, service{db}), db.Close())
}

func tour(ctx context.Context, s service) error {
	for _, o := range [][3]string{
		{"bakery", "cafe", "rye"}, {"bakery", "cafe", "buns"}, {"bakery", "hotel", "cake"}, {"bakery", "cafe", "tart"}, {"dairy", "cafe", "milk"},
	} {
		if _, err := s.place(ctx, o[0], o[1], o[2]); err != nil {
			return err
		}
	}
	if err := s.transfer(ctx, "bakery", 3, "cafe"); err != nil {
		return err
	}
	if err := errors.Join(printPages(s, "Oldest first:", oldestFirst), printPages(s, "Newest first:", newestFirst), printSizes(s)); err != nil {
		return err
	}
	fmt.Println("Removing bakery.")
	if err := s.remove("bakery"); err != nil {
		return err
	}
	return printSizes(s)
}

func printPages(s service, title string, d direction) error {
	fmt.Println(title)
	var cursor []byte
	for {
		orders, next, err := s.page("bakery", "cafe", d, cursor, 3)
		if err != nil || len(orders) == 0 {
			return err
		}
		fmt.Println(" ", orders)
		cursor = next
	}
}

func printSizes(s service) error {
	names, err := s.tenants()
	if err != nil {
		return err
	}
	for _, name := range names {
		size, err := s.size(name)
		if err != nil {
			return err
		}
		fmt.Printf("%s has %d bytes.\n", name, size)
	}
	return nil
}
