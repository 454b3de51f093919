package main

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tamisdb/tamis"
	"github.com/tamisdb/tamis/vfs"
)

func Example() {
	main()
	// Output:
	// Oldest first:
	//   [{1 cafe rye} {2 cafe buns} {3 cafe cake}]
	//   [{4 cafe tart}]
	// Newest first:
	//   [{4 cafe tart} {3 cafe cake} {2 cafe buns}]
	//   [{1 cafe rye}]
	// bakery has 572 bytes.
	// dairy has 171 bytes.
	// Removing bakery.
	// dairy has 171 bytes.
}

// audit checks that a tenant has the orders from 1 to its last id, each in the index of its own customer alone.
func audit(tenant *tamis.Bucket) error {
	customers, err := tenant.Bucket("customers").Buckets()
	if err != nil {
		return err
	}
	var indexed int64
	for _, customer := range customers {
		it := indexOf(tenant, customer).Keys(tamis.Range{})
		for ; it.Next(); indexed++ {
			if o, err := load(tenant, it.Key()); err != nil || o.Customer != customer {
				return errors.Join(fmt.Errorf("the index of %s has %+v", customer, o), err)
			}
		}
		if err := it.Close(); err != nil {
			return err
		}
	}
	last := ordersOf(tenant).Keys(tamis.Range{})
	if last.Last() && string(last.Key()) != string(idKey(indexed)) {
		return fmt.Errorf("%d orders are indexed, and the last is %x", indexed, last.Key())
	}
	return last.Close()
}

func TestTheIndexMatchesTheOrdersUnderConcurrentWriters(t *testing.T) {
	const writers, steps = 8, 300
	db, err := tamis.Open("store", &tamis.Options{FS: vfs.NewMem(), MemtableBytes: 32 << 10})
	require.NoError(t, err)
	defer db.Close()
	s, names := service{db}, []string{"kept", "removed"}
	var running sync.WaitGroup
	var placed [writers]int64
	for writer := range writers {
		running.Go(func() {
			random := rand.New(rand.NewPCG(uint64(writer), 0))
			for range steps {
				name, customer := names[random.IntN(2)], fmt.Sprint("customer ", random.IntN(4))
				var err error
				switch choice := random.IntN(100); {
				case choice == 0:
					err = s.remove("removed")
				case choice < 10:
					err = db.View(func(r tamis.Reader) error { return audit(tenantIn(r, name)) })
				case choice < 50:
					if err = s.transfer(t.Context(), name, 1+random.Int64N(10), customer); errors.Is(err, tamis.ErrNotFound) {
						err = nil
					}
				default:
					_, err = s.place(t.Context(), name, customer, "item")
					if name == "kept" {
						placed[writer]++
					}
				}
				assert.NoError(t, err)
			}
		})
	}
	running.Wait()
	var total int64
	for _, n := range placed {
		total += n
	}
	id, err := s.place(t.Context(), "kept", "last", "item")
	require.NoError(t, err)
	require.Equal(t, total+1, id)
	for _, name := range names {
		require.NoError(t, audit(tenantIn(db, name)))
	}
	require.NoError(t, indexOf(tenantIn(db, "kept"), "last").Delete(idKey(id)))
	require.Error(t, audit(tenantIn(db, "kept")), "the audit can fail")
}
