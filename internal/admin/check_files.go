package admin

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"maps"

	"github.com/tamisdb/tamis/entry"
	"github.com/tamisdb/tamis/internal/blob"
	"github.com/tamisdb/tamis/internal/errs"
	"github.com/tamisdb/tamis/internal/manifest"
	"github.com/tamisdb/tamis/internal/storedir"
	"github.com/tamisdb/tamis/sstable"
)

const wrongLength = "the file's length is not what the manifest says"

// A fileCheck verifies a manifest's tables and blob files. It opens each anew: the store's own descriptor would outlive a removal.
type fileCheck struct {
	ctx      context.Context
	dir      storedir.Dir
	manifest *manifest.Manifest
	stopped  func() bool
	found    []error

	blobs  *blobFiles
	intact map[uint64]bool // the blob files in which nothing is known to be wrong
}

// checkFiles adds what is wrong with m's tables and blob files to the verdict on the other files.
func checkFiles(ctx context.Context, dir storedir.Dir, m *manifest.Manifest, verdict error, stopped func() bool) error {
	c := &fileCheck{ctx: ctx, dir: dir, manifest: m, stopped: stopped, found: []error{verdict}, blobs: newBlobFiles(dir, m), intact: map[uint64]bool{}}
	defer c.blobs.close()
	for _, b := range m.Blobs {
		c.intact[b.ID] = c.check(storedir.FileName(b.ID, storedir.BlobSuffix), b.Bytes, func(file io.ReaderAt) error { return c.blobFile(&b, file) })
	}
	for _, t := range m.Tables() {
		c.check(storedir.FileName(t.ID, storedir.TableSuffix), t.Bytes, func(file io.ReaderAt) error { return c.table(&t, file) })
	}
	return errors.Join(c.found...)
}

// check reports whether a file passes. After an error that is not damage, it looks at no more files.
func (c *fileCheck) check(name string, wantBytes int64, verify func(io.ReaderAt) error) bool {
	if last := c.found[len(c.found)-1]; c.stopped() || last != nil && !errors.Is(last, errs.ErrCorrupt) {
		return false
	}
	err := c.dir.WithFile(name, func(file io.ReaderAt, size int64) error {
		if size != wantBytes {
			return errs.Corrupt(c.dir.Join(name), min(size, wantBytes), wrongLength)
		}
		return verify(file)
	})
	if errors.Is(err, fs.ErrNotExist) {
		err = c.dir.Missing(c.manifest, name)
	}
	c.found = append(c.found, err)
	return err == nil
}

func (c *fileCheck) blobFile(b *manifest.Blob, file io.ReaderAt) error {
	path := c.dir.BlobPath(b.ID)
	summary, err := blob.NewReader(c.dir.Keyed(file, path, b.Key), path, b.Bytes, c.blobs.shared).Verify(c.ctx)
	if err == nil && summary.Values != b.Values {
		return errs.Corrupt(path, 0, "this is not the blob file that the manifest describes")
	}
	return err
}

func (c *fileCheck) table(t *manifest.Table, file io.ReaderAt) error {
	path := c.dir.TablePath(t.ID)
	r := c.dir.TableReader(file, t, sstable.ReaderOptions{})
	switch info, err := r.Info(); {
	case err != nil:
		return err
	case info.MaxSeq > c.manifest.Seq:
		return errs.Corrupt(path, 0, "the table has writes that are newer than the manifest")
	}
	if err := r.Verify(c.ctx); err != nil || len(t.Values.Uses) == 0 {
		return err
	}
	return c.references(t, r)
}

// references follows each of a table's, and compares their sums with the manifest's.
func (c *fileCheck) references(t *manifest.Table, r *sstable.Reader) error {
	unseen := map[uint64]int64{}
	for _, use := range t.Values.Uses {
		unseen[use.File] = use.Bytes
	}
	var cursor sstable.Cursor
	cursor.Reset(r, false)
	defer cursor.Close()
	for e := cursor.Seek(nil); e != nil; e = cursor.Next() {
		if e.Kind != entry.Reference {
			continue
		}
		ref, ok := blob.ParseRef(e.Value)
		if !ok {
			return errs.BadReference(e.Key)
		}
		unseen[ref.File] -= int64(ref.StoredBytes)
		if err := c.follow(ref); err != nil {
			return err
		}
	}
	maps.DeleteFunc(unseen, func(_ uint64, bytes int64) bool { return bytes == 0 })
	if err := cursor.Err(); err != nil || len(unseen) == 0 {
		return err
	}
	return errs.Corrupt(c.dir.TablePath(t.ID), 0, "the table does not refer to the values that the manifest says")
}

// follow notes damage as the blob file's, once.
func (c *fileCheck) follow(ref blob.Ref) error {
	if !c.intact[ref.File] || c.ctx.Err() != nil {
		return context.Cause(c.ctx)
	}
	r, err := c.blobs.reader(ref.File)
	if err == nil {
		err = r.VerifyRef(ref)
	}
	if !errors.Is(err, errs.ErrCorrupt) {
		return err
	}
	c.intact[ref.File], c.found = false, append(c.found, err)
	return nil
}
