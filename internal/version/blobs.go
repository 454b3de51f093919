package version

import (
	"cmp"
	"slices"

	"github.com/tamisdb/tamis/internal/blob"
	"github.com/tamisdb/tamis/internal/errs"
	"github.com/tamisdb/tamis/internal/filepool"
	"github.com/tamisdb/tamis/internal/manifest"
)

// Blob is a blob file. It does not change once a version holds it.
type Blob struct {
	Reader *blob.Reader
	manifest.Blob
	File *filepool.File
	Born uint64 // as of a Table
}

// A HeldBlob is a blob file, and what one version has in it.
type HeldBlob struct {
	*Blob
	// usedBytes counts a value twice while a job has landed a copy of its entry, and the original is still there.
	usedBytes int64
	// TableBytes is the size of the tables that refer to it.
	TableBytes int64
}

// LiveBytes returns what the values take that some table refers to.
func (b HeldBlob) LiveBytes() int64 { return min(b.usedBytes, b.RecordBytes()) }

// DeadBytes returns what the others take.
func (b HeldBlob) DeadBytes() int64 { return b.RecordBytes() - b.LiveBytes() }

// MayHoldDead reports whether it has dead bytes, or values that count twice and may hide some.
func (b HeldBlob) MayHoldDead() bool { return b.usedBytes != b.RecordBytes() }

// Blobs is the blob files that a version's tables refer to. It is one flat list, which an edit of
// such tables copies: a table of the last level refers to nearly every file anyway.
type Blobs struct {
	All []HeldBlob // by number

	Bytes, LiveBytes, DeadBytes int64
	MemoryBytes                 int64 // as in Totals
}

var noBlobs = new(Blobs)

func (bs *Blobs) position(id uint64) (int, bool) {
	return slices.BinarySearchFunc(bs.All, id, func(b HeldBlob, id uint64) int { return cmp.Compare(b.ID, id) })
}

// Find returns the blob file with that number.
func (bs *Blobs) Find(id uint64) (HeldBlob, bool) {
	i, found := bs.position(id)
	if !found {
		return HeldBlob{}, false
	}
	return bs.All[i], true
}

// Follow returns where the Value of an entry.Reference leads.
func (bs *Blobs) Follow(key, reference []byte) (*Blob, blob.Ref, error) {
	ref, ok := blob.ParseRef(reference)
	held, found := bs.Find(ref.File)
	if !ok || !found {
		return nil, ref, errs.BadReference(key)
	}
	return held.Blob, ref, nil
}

// Missing returns those of the files that a later version has not.
func (bs *Blobs) Missing(later *Blobs) (missing []*Blob) {
	if later == bs {
		return nil
	}
	for _, b := range bs.All {
		if _, found := later.position(b.ID); !found {
			missing = append(missing, b.Blob)
		}
	}
	return missing
}

// apply passes over a reference to a file that is not there, so that a version can be made of any tables.
func (bs *Blobs) apply(edit *Edit) *Blobs {
	added, removed := slices.Concat(edit.Added[:]...), slices.Concat(edit.Removed[:]...)
	if len(bs.All)+len(edit.Blobs) == 0 || SizeOf(added).ValueBytes+SizeOf(removed).ValueBytes == 0 {
		return bs
	}
	next := &Blobs{All: slices.Grow(slices.Clone(bs.All), len(edit.Blobs))}
	for _, b := range edit.Blobs {
		i, _ := next.position(b.ID)
		next.All = slices.Insert(next.All, i, HeldBlob{Blob: b})
	}
	next.count(added, +1)
	next.count(removed, -1)
	next.All = slices.DeleteFunc(next.All, func(b HeldBlob) bool { return b.usedBytes == 0 })
	for _, b := range next.All {
		next.Bytes += b.Bytes
		next.LiveBytes += b.LiveBytes()
		next.DeadBytes += b.DeadBytes()
		next.MemoryBytes += 512 + keyMemory(b.Key) + int64(len(b.Smallest)+len(b.Largest))
	}
	return next
}

func (bs *Blobs) count(tables []*Table, sign int64) {
	for _, t := range tables {
		for _, use := range t.Values.Uses {
			if i, found := bs.position(use.File); found {
				bs.All[i].usedBytes += sign * use.Bytes
				bs.All[i].TableBytes += sign * t.Bytes
			}
		}
	}
}
