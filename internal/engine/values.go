package engine

import (
	"github.com/tamisdb/tamis/entry"
	"github.com/tamisdb/tamis/internal/blob"
	"github.com/tamisdb/tamis/internal/version"
)

// A large value is read last of all, once its entry has proved to be the live one.

// appendLarge appends the value that a reference leads to, which may lie in dst's spare room. The key is for messages.
func (v *view) appendLarge(dst, key, reference []byte, counters *stripe, trace *Trace) ([]byte, error) {
	file, ref, err := v.Blobs.Follow(key, reference)
	if err != nil {
		return dst, err
	}
	dst, cached := file.Reader.AppendCached(dst, ref)
	trace.addBlob(file, cached)
	if cached {
		counters.cacheHits.Add(1)
		return dst, nil
	}
	counters.blockReads.Add(1)
	return file.Reader.Append(dst, ref)
}

// A largeRead is one of a GetMany's that has to wait for the disk.
type largeRead struct {
	value *[]byte
	file  *version.Blob
	ref   blob.Ref
}

// readLarge replaces the references among the values that the seekers have found. It
// sets the disk to work on all that are not in memory, and only then waits for the first.
func (v *view) readLarge(seekers []seeker, values [][]byte, counters *stripe) error {
	var waiting []largeRead
	for i := range seekers {
		if values[i] == nil || seekers[i].Lookup.Version.Kind != entry.Reference {
			continue
		}
		file, ref, err := v.Blobs.Follow(seekers[i].Key, values[i])
		if err != nil {
			return err
		}
		var done bool
		values[i], done = file.Reader.AppendCached(nil, ref)
		if done {
			counters.cacheHits.Add(1)
			continue
		}
		counters.blockReads.Add(1)
		values[i], done, err = file.Reader.TryAppend(nil, ref)
		if err != nil {
			return err
		}
		if !done {
			waiting = append(waiting, largeRead{&values[i], file, ref})
		}
	}
	for _, read := range waiting {
		var err error
		*read.value, err = read.file.Reader.Append(nil, read.ref)
		if err != nil {
			return err
		}
	}
	return nil
}

// largeValues is what an iterator needs for those. It is made at the first.
type largeValues struct {
	cursor blob.Cursor
	loaded entry.Entry
}

// Load returns the iterator's entry, a Reference, with its value. If that cannot be read, it stops the iterator and returns nil.
func (it *Iterator) Load(e *entry.Entry) *entry.Entry {
	if it.large == nil {
		it.large = new(largeValues)
	}
	file, ref, err := it.pin.view.Blobs.Follow(e.Key, e.Value)
	var value []byte
	if err == nil {
		it.large.cursor.Uncached = it.uncached
		value, err = it.large.cursor.Value(file.Reader, ref)
	}
	if err != nil {
		it.Fail(err)
		return nil
	}
	it.large.loaded = entry.Entry{Key: e.Key, Value: value[:len(value):len(value)], Version: entry.Version{Seq: e.Seq, Expiry: e.Expiry}}
	return &it.large.loaded
}

func (l *largeValues) close() {
	if l != nil {
		l.cursor.Close()
		l.loaded = entry.Entry{}
	}
}

// Loading returns the iterator as a stream in which no entry is a Reference.
func (it *Iterator) Loading() entry.Stream { return loading{it} }

type loading struct{ *Iterator }

func (l loading) Next() *entry.Entry {
	e := l.Iterator.Next()
	if e != nil && e.Kind == entry.Reference {
		return l.Load(e)
	}
	return e
}

// ValueLen returns the length of an entry's value, wherever that is.
func ValueLen(e *entry.Entry) int {
	if e.Kind != entry.Reference {
		return len(e.Value)
	}
	ref, _ := blob.ParseRef(e.Value) // a read of the value says if it is malformed
	return ref.ValueBytes
}
