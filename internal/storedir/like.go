package storedir

import (
	"io/fs"

	"github.com/tamisdb/tamis/vfs"
)

// MakeFilesLike restricts each file that is made from now on to the models, and
// gives it the last one's owner. It does nothing unless the FS is a vfs.Restricter.
func (h *Handle) MakeFilesLike(models ...fs.FileInfo) {
	if h.restricter != nil {
		h.FS = &likeFS{h.FS, h.restricter, models}
	}
}

type likeFS struct {
	vfs.FS
	restricter vfs.Restricter
	models     []fs.FileInfo
}

func (l *likeFS) Create(name string) (vfs.File, error) {
	file, err := l.FS.Create(name)
	if err != nil {
		return nil, err
	}
	for _, model := range l.models {
		if err := l.restricter.Restrict(name, model); err != nil {
			_ = file.Close() // it is empty
			return nil, err
		}
	}
	return file, nil
}

// Models describes a store for its copies: its manifest, if that is there, and then its directory.
func (d Dir) Models() ([]fs.FileInfo, error) {
	dir, err := d.FS.Stat(d.Path)
	if err != nil {
		return nil, err
	}
	if manifest, err := d.FS.Stat(d.Join(ManifestName)); err == nil {
		return []fs.FileInfo{manifest, dir}, nil
	}
	return []fs.FileInfo{dir}, nil
}
