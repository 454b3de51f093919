package storedir

import (
	"errors"
	"io"
	"io/fs"

	"github.com/tamisdb/tamis/internal/codec"
	"github.com/tamisdb/tamis/internal/errs"
	"github.com/tamisdb/tamis/internal/manifest"
)

// A Tail reads the manifest of a live store again and again, and each time only what is new.
// It is not safe for concurrent use.
type Tail struct {
	dir      Dir
	manifest *manifest.Manifest // nil at first, and after an error
	stamp    stamp              // of its snapshot
	editsEnd int64
	checked  *manifest.Manifest // the last that passed checkCurrent
}

// A stamp tells a snapshot from the store's others. Its head has the version's number, and its end the checksum.
type stamp struct {
	size int64
	head [64]byte
	end  [4]byte
}

// Tail returns one that has read nothing.
func (d Dir) Tail() *Tail { return &Tail{dir: d} }

// Read is as for a Dir.
func (t *Tail) Read() (*manifest.Manifest, []string, error) {
	m, err := t.Manifest()
	if err != nil {
		return nil, nil, err
	}
	names, err := t.dir.List() // second, so that it has the log that a live writer's manifest names
	if err == nil && m != t.checked {
		err = t.dir.checkCurrent(m, names)
	}
	if err != nil {
		return nil, nil, err
	}
	t.checked = m
	return m, names, nil
}

// Manifest is Dir.ReadManifest. It returns the same pointer as long as nothing has changed.
func (t *Tail) Manifest() (*manifest.Manifest, error) {
	_, err := t.readSnapshot()
	for again := err == nil; again; {
		again = false
		_, err = t.readEdits()
		if errors.Is(err, fs.ErrNotExist) { // it is not made yet, or a live writer has replaced the snapshot and deleted it
			again, err = t.readSnapshot()
		}
	}
	if err != nil {
		t.manifest = nil
	}
	return t.manifest, err
}

func (t *Tail) readSnapshot() (replaced bool, err error) {
	err = t.dir.WithFile(ManifestName, func(file io.ReaderAt, size int64) error {
		now, err := stampOf(file, t.dir.Join(ManifestName), size)
		if err != nil || t.manifest != nil && now == t.stamp {
			return err
		}
		t.stamp, t.editsEnd = now, 0
		t.manifest, err = t.dir.decodeSnapshot(file, ManifestName, size)
		replaced = err == nil
		return err
	})
	return replaced, err
}

func stampOf(file io.ReaderAt, path string, size int64) (stamp, error) {
	s := stamp{size: size}
	head, end := s.head[:min(int64(len(s.head)), size)], s.end[:min(int64(len(s.end)), size)]
	if err := codec.ReadAt(file, path, head, 0); err != nil {
		return s, err
	}
	err := codec.ReadAt(file, path, end, size-int64(len(end)))
	return s, err
}

func (t *Tail) readEdits() (count int, err error) {
	id := t.manifest.Edits
	if id == 0 {
		return 0, nil
	}
	path := t.dir.EditsPath(id)
	var editor *manifest.Editor
	err = t.dir.withLog(FileName(id, EditsSuffix), t.manifest.MarkOf(id), t.editsEnd, func(log Log) error {
		defer func() { t.editsEnd = log.Offset() }()
		return eachRecord(log.Reader, func(record []byte, offset int64) error {
			edit, err := manifest.DecodeEdit(record, path, offset)
			if err != nil {
				return err
			}
			if editor == nil {
				editor = manifest.NewEditor(t.manifest)
			}
			if err := editor.Apply(edit); err != nil {
				return errs.Corrupt(path, offset, "an edit is impossible: "+err.Error())
			}
			count++
			return nil
		})
	})
	if err != nil || editor == nil {
		return 0, err
	}
	t.manifest, err = editor.Result()
	if err != nil {
		return 0, errs.Corrupt(path, 0, "the edits lead to an impossible store: "+err.Error())
	}
	return count, nil
}

// rereads is how often a reader starts over before it believes in damage.
const rereads = 3

// Reread calls read until it succeeds, or fails in a way that a live writer's changes to the directory cannot explain.
func Reread(read func() error) error {
	err := read()
	for range rereads {
		if errors.Is(err, errs.ErrCorrupt) || errors.Is(err, fs.ErrNotExist) {
			err = read()
		}
	}
	return err
}
