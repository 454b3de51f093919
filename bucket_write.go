package tamis

import "fmt"

// A writer is where a bucket's writes go: a DB, or a txWriter.
type writer interface {
	Put(key, value []byte, opts ...WriteOption) error
	PutIfAbsent(key, value []byte, opts ...WriteOption) (added bool, err error)
	Add(key []byte, delta int64, opts ...WriteOption) (int64, error)
	Delete(key []byte, opts ...WriteOption) error
	DeleteRange(r Range, opts ...WriteOption) error
}

var errSnapshotWrite = fmt.Errorf("%w: the bucket is a snapshot's", ErrReadOnly)

// Put sets key's value. See [DB.Put].
func (b *Bucket) Put(key, value []byte, opts ...WriteOption) error {
	if b.to == nil {
		return errSnapshotWrite
	}
	room := newKeyRoom()
	defer room.release()
	return b.to.Put(room.key(b.prefix, key), value, opts...)
}

// PutIfAbsent is Put unless key has a value. See [DB.PutIfAbsent].
func (b *Bucket) PutIfAbsent(key, value []byte, opts ...WriteOption) (added bool, err error) {
	if b.to == nil {
		return false, errSnapshotWrite
	}
	return b.to.PutIfAbsent(b.Key(key), value, opts...)
}

// Add adds delta to key's count, and returns the sum. See [DB.Add].
func (b *Bucket) Add(key []byte, delta int64, opts ...WriteOption) (int64, error) {
	if b.to == nil {
		return 0, errSnapshotWrite
	}
	return b.to.Add(b.Key(key), delta, opts...)
}

// Delete removes key's value, if it has one.
func (b *Bucket) Delete(key []byte, opts ...WriteOption) error {
	if b.to == nil {
		return errSnapshotWrite
	}
	return b.to.Delete(b.Key(key), opts...)
}

// DeleteRange removes the bucket's own values in r. It spares the buckets inside.
func (b *Bucket) DeleteRange(r Range, opts ...WriteOption) error {
	if b.to == nil {
		return errSnapshotWrite
	}
	return b.to.DeleteRange(new(keyRoom).bounds(b.prefix, r), opts...)
}

// Drop removes the bucket's values and the buckets inside it, with one record. The bucket can be used again.
func (b *Bucket) Drop(opts ...WriteOption) error {
	if b.to == nil {
		return errSnapshotWrite
	}
	return b.to.DeleteRange(b.Range(), opts...)
}

// A txWriter gives a transaction the writes of a DB.
type txWriter struct{ *Tx }

func (w txWriter) PutIfAbsent(key, value []byte, opts ...WriteOption) (added bool, err error) {
	op, err := putOp(key, value, opts)
	if err != nil {
		return false, err
	}
	if has, err := w.Has(key); has || err != nil {
		return false, err
	}
	err = w.tx.Write(&op)
	return err == nil, err
}

func (w txWriter) Delete(key []byte, opts ...WriteOption) error {
	if err := new(settings).apply(opts, false, false); err != nil {
		return err
	}
	return w.Tx.Delete(key)
}

func (w txWriter) DeleteRange(r Range, opts ...WriteOption) error {
	if err := new(settings).apply(opts, false, false); err != nil {
		return err
	}
	return w.Tx.DeleteRange(r)
}
