package main

import (
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"slices"

	"github.com/tamisdb/tamis"
)

// The store has these buckets:
//
//	tenants/TENANT                     "last id" -> a count
//	tenants/TENANT/orders              id -> the order, as JSON
//	tenants/TENANT/customers/CUSTOMER  id -> nothing: the index

type order struct {
	ID       int64  `json:"id"`
	Customer string `json:"customer"`
	Item     string `json:"item"`
}

type service struct{ db *tamis.DB }

func tenantIn(r tamis.Reader, tenant string) *tamis.Bucket { return r.Bucket("tenants").Bucket(tenant) }

func ordersOf(tenant *tamis.Bucket) *tamis.Bucket { return tenant.Bucket("orders") }

func indexOf(tenant *tamis.Bucket, customer string) *tamis.Bucket {
	return tenant.Bucket("customers").Bucket(customer)
}

// idKey sorts as the ids do.
func idKey(id int64) []byte { return binary.BigEndian.AppendUint64(nil, uint64(id)) }

func load(tenant *tamis.Bucket, key []byte) (o order, err error) {
	value, err := ordersOf(tenant).Get(key)
	if err != nil {
		return o, err
	}
	err = json.Unmarshal(value, &o)
	return o, err
}

func save(tenant *tamis.Bucket, o order) error {
	value, err := json.Marshal(o)
	if err != nil {
		return err
	}
	return errors.Join(ordersOf(tenant).Put(idKey(o.ID), value), indexOf(tenant, o.Customer).Put(idKey(o.ID), nil))
}

// place gives an order the tenant's next id. Concurrent calls share their syncs.
func (s service) place(ctx context.Context, name, customer, item string) (id int64, err error) {
	err = s.db.Update(ctx, func(tx *tamis.Tx) (err error) {
		tenant := tenantIn(tx, name)
		id, err = tenant.Add([]byte("last id"), 1)
		if err != nil {
			return err
		}
		return save(tenant, order{id, customer, item})
	})
	return id, err
}

// transfer gives an order to another customer, and keeps the index in step.
func (s service) transfer(ctx context.Context, name string, id int64, customer string) error {
	return s.db.Update(ctx, func(tx *tamis.Tx) error {
		tenant := tenantIn(tx, name)
		o, err := load(tenant, idKey(id))
		if err != nil {
			return err
		}
		if err := indexOf(tenant, o.Customer).Delete(idKey(id)); err != nil {
			return err
		}
		o.Customer = customer
		return save(tenant, o)
	})
}

type direction bool

const oldestFirst, newestFirst direction = false, true

// page returns a customer's next orders from a cursor on, and the cursor for the page after. The first page has the nil cursor.
func (s service) page(name, customer string, d direction, cursor []byte, size int) (orders []order, next []byte, err error) {
	rest, step := tamis.Range{}.After(cursor), (*tamis.Iterator).Next
	if d == newestFirst {
		rest, step = tamis.Range{}.Before(cursor), (*tamis.Iterator).Prev
	}
	next = cursor
	err = s.db.View(func(r tamis.Reader) error {
		tenant := tenantIn(r, name)
		it := indexOf(tenant, customer).Keys(rest)
		for len(orders) < size && step(it) {
			o, err := load(tenant, it.Key())
			if err != nil {
				return err
			}
			orders, next = append(orders, o), slices.Clone(it.Key())
		}
		return it.Err()
	})
	return orders, next, err
}

func (s service) tenants() ([]string, error) { return s.db.Bucket("tenants").Buckets() }

// size returns the bytes of a tenant's keys and values. Unlike EstimateBytes, it is right at once after a write or a drop.
func (s service) size(name string) (bytes int, err error) {
	it := s.db.Keys(tenantIn(s.db, name).Range())
	for it.Next() {
		bytes += len(it.Key()) + it.ValueLen()
	}
	return bytes, it.Close()
}

// remove takes one write, however many orders the tenant has.
func (s service) remove(name string) error { return tenantIn(s.db, name).Drop() }
