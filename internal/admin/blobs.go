package admin

import (
	"cmp"
	"errors"
	"io/fs"
	"slices"

	"github.com/tamisdb/tamis/entry"
	"github.com/tamisdb/tamis/internal/blob"
	"github.com/tamisdb/tamis/internal/errs"
	"github.com/tamisdb/tamis/internal/filepool"
	"github.com/tamisdb/tamis/internal/keys"
	"github.com/tamisdb/tamis/internal/manifest"
	"github.com/tamisdb/tamis/internal/seal"
	"github.com/tamisdb/tamis/internal/storedir"
)

// openBlobs is how many blob files a check or a repair keeps open. They come on top of an open store's own.
const openBlobs = 1

// blobFiles reads the blob files of a directory by their numbers, with no cache. The manifest need not list them.
type blobFiles struct {
	dir      storedir.Dir
	manifest *manifest.Manifest
	pool     *filepool.Pool
	shared   *blob.Shared
	readers  map[uint64]*blob.Reader
}

func newBlobFiles(dir storedir.Dir, m *manifest.Manifest) *blobFiles {
	return &blobFiles{dir, m, filepool.New(dir.FS, openBlobs), blob.NewShared(nil), map[uint64]*blob.Reader{}}
}

func (f *blobFiles) close() { f.pool.Close() }

// reader takes a file that is not there for damage.
func (f *blobFiles) reader(id uint64) (*blob.Reader, error) {
	if r := f.readers[id]; r != nil {
		return r, nil
	}
	path := f.dir.BlobPath(id)
	info, err := f.dir.FS.Stat(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, errs.Corrupt(path, 0, "a table refers to this file, but it is missing")
	}
	if err != nil {
		return nil, err
	}
	file := f.pool.File(path)
	key, err := f.keyOf(id, file, info.Size())
	if err != nil {
		file.Retire()
		return nil, err
	}
	f.readers[id] = blob.NewReader(f.dir.Keyed(file, path, key), path, info.Size(), f.shared)
	return f.readers[id], nil
}

func (f *blobFiles) keyOf(id uint64, file *filepool.File, size int64) (seal.Wrapped, error) {
	blobs := f.manifest.Blobs
	if i, listed := slices.BinarySearchFunc(blobs, id, func(b manifest.Blob, id uint64) int { return cmp.Compare(b.ID, id) }); listed {
		return blobs[i].Key, nil
	}
	key, err := blob.FindKey(file, file.Name(), size)
	if err == nil && key == "" && f.manifest.SealedFrom != 0 {
		err = errs.Corrupt(file.Name(), 0, storedir.NoKey)
	}
	return key, err
}

// A rescue gives the references of a stream their values. It leaves out a key whose value is damaged, and tells the repair.
type rescue struct {
	entry.Stream
	*repair
	files  *blobFiles
	cursor blob.Cursor
	loaded entry.Entry
	blamed map[uint64]bool // the files whose damage has been noted
	err    error
}

func (r *rescue) Next() *entry.Entry {
	for r.err == nil {
		e := r.Stream.Next()
		if e == nil || e.Kind != entry.Reference {
			return e
		}
		file, value, err := r.read(e)
		switch {
		case err == nil:
			r.loaded = entry.Entry{Key: e.Key, Value: value, Version: entry.Version{Seq: e.Seq, Expiry: e.Expiry}}
			return &r.loaded
		case errors.Is(err, errs.ErrCorrupt):
			r.loseValue(e.Key, file, err)
		default:
			r.err = err
		}
	}
	return nil
}

func (r *rescue) read(e *entry.Entry) (file uint64, value []byte, err error) {
	ref, ok := blob.ParseRef(e.Value)
	if !ok {
		return 0, nil, errs.BadReference(e.Key)
	}
	reader, err := r.files.reader(ref.File)
	if err == nil {
		r.cursor.Uncached = true
		value, err = r.cursor.Value(reader, ref)
	}
	return ref.File, value, err
}

// loseValue notes only the first damage in each file, since a lost one may have had thousands of values.
func (r *rescue) loseValue(key []byte, file uint64, damage error) {
	end := keys.After(key)
	r.doubtful = append(r.doubtful, entry.Range{Start: end[:len(key)], End: end})
	if r.blamed == nil {
		r.blamed = map[uint64]bool{}
	}
	if !r.blamed[file] {
		r.blamed[file] = true
		r.Damage.note(damage)
	}
}

func (r *rescue) Err() error {
	if r.err != nil {
		return r.err
	}
	return r.Stream.Err()
}
