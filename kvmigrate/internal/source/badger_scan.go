package source

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math"
	"reflect"
	"sync/atomic"
	"time"

	"github.com/dgraph-io/badger/v4"

	"github.com/tamisdb/tamis/kvmigrate/internal/loss"
)

// lastExpiry is the latest time that Tamis holds, in the year 2262.
var lastExpiry = time.Unix(0, math.MaxInt64)

type badgerScanner struct {
	db         *badger.DB
	complaints *badgerLog
}

func (b *badgerScanner) scan(losses *loss.Tally, visit func(Record) error) error {
	tx := b.db.NewTransactionAt(math.MaxUint64, false)
	defer tx.Discard()
	countBans(tx, losses)
	it := tx.NewIterator(badger.IteratorOptions{AllVersions: true})
	defer it.Close()
	var record Record
	for it.Rewind(); it.Valid(); {
		newest := it.Item()
		record.Key = newest.KeyCopy(record.Key)
		if newest.IsDeletedOrExpired() {
			passVersions(it, record.Key)
			continue
		}
		if err := b.readValue(newest, &record); err != nil {
			return err
		}
		record.Expiry = badgerExpiry(newest.ExpiresAt())
		if newest.UserMeta() != 0 {
			losses.Add(loss.UserMeta, record.Key)
		}
		operand := isMergeOperand(newest)
		live := passVersions(it, record.Key)
		if live > 1 && operand {
			losses.Add(loss.MergeOperands, record.Key)
			continue
		}
		if live > 1 {
			losses.Add(loss.OlderVersions, record.Key)
		}
		if err := visit(record); err != nil {
			return err
		}
	}
	return nil
}

// countBans reads Badger's own list. Which keys a ban hides depends on NamespaceOffset, which no file records.
func countBans(tx *badger.Txn, losses *loss.Tally) {
	prefix := []byte("!badger!banned")
	it := tx.NewIterator(badger.IteratorOptions{Prefix: prefix, InternalAccess: true})
	defer it.Close()
	for it.Rewind(); it.Valid(); it.Next() {
		namespace := binary.BigEndian.Uint64(it.Item().Key()[len(prefix):])
		losses.Add(loss.BannedNamespaces, fmt.Append(nil, namespace))
	}
}

func (b *badgerScanner) readValue(item *badger.Item, record *Record) (err error) {
	record.Value, err = item.ValueCopy(record.Value)
	if err != nil {
		return err
	}
	if complaint := b.complaints.first.Load(); complaint != nil {
		return fmt.Errorf("a value log is damaged or missing (if the store has a ValueDir, name it with --log-dir): %s", *complaint)
	}
	return nil
}

// passVersions moves past a key. It counts the versions down to the first delete or discard, below which Badger keeps none.
func passVersions(it *badger.Iterator, key []byte) (live int) {
	ended := false
	for ; it.Valid() && bytes.Equal(it.Item().Key(), key); it.Next() {
		item := it.Item()
		ended = ended || item.IsDeletedOrExpired()
		if !ended {
			live++
		}
		ended = ended || item.DiscardEarlierVersions()
	}
	return live
}

// metaField has an item's flags. Badger has no method for the one that its MergeOperator sets.
var metaField, _ = reflect.TypeFor[badger.Item]().FieldByName("meta")

func isMergeOperand(item *badger.Item) bool {
	const mergeFlag = 1 << 3
	return reflect.ValueOf(item).Elem().FieldByIndex(metaField.Index).Uint()&mergeFlag != 0
}

func badgerExpiry(seconds uint64) time.Time {
	switch {
	case seconds == 0:
		return time.Time{}
	case seconds > uint64(lastExpiry.Unix()):
		return lastExpiry
	}
	return time.Unix(int64(seconds), 0)
}

// badgerLog keeps the first error that Badger logs. For a value that it cannot read, Badger logs one and returns an empty value.
type badgerLog struct{ first atomic.Pointer[string] }

func (l *badgerLog) Errorf(format string, args ...any) {
	message := fmt.Sprintf(format, args...)
	l.first.CompareAndSwap(nil, &message)
}

func (l *badgerLog) clear() { l.first.Store(nil) }

func (*badgerLog) Warningf(string, ...any) {}
func (*badgerLog) Infof(string, ...any)    {}
func (*badgerLog) Debugf(string, ...any)   {}
