package faultfs

import (
	"io/fs"

	"github.com/tamisdb/tamis/internal/hidden"
	"github.com/tamisdb/tamis/vfs"
)

type mapperFile struct {
	*wrappedFile
	mapper hidden.Mapper
}

type writebackMapperFile struct {
	mapperFile
	vfs.Writeback
}

func (f mapperFile) Map(offset int64, length int) (hidden.Mapping, error) {
	if err := f.fs.before(Op{Kind: Map, Name: f.name, Offset: offset, Length: length}); err != nil {
		return nil, err
	}
	inner, err := f.mapper.Map(offset, length)
	if err != nil {
		return nil, err
	}
	return wrappedMapping{inner, f.wrappedFile}, nil
}

type wrappedMapping struct {
	hidden.Mapping
	file *wrappedFile
}

func (m wrappedMapping) Store(p []byte, offset int64) bool {
	if m.file.fs.before(Op{Kind: Write, Name: m.file.name, Offset: offset, Length: len(p), Data: p, Mapped: true}) != nil {
		m.Mapping.Store(p[:len(p)/2], offset)
		return false
	}
	return m.Mapping.Store(p, offset)
}

// Map implements hidden.Mapper. What is stored is as safe as what is written.
func (f *diskFile) Map(offset int64, length int) (hidden.Mapping, error) {
	if !f.writable {
		return nil, pathError(Map, f.name, fs.ErrPermission)
	}
	return &diskMapping{f, offset, offset + int64(length)}, nil
}

type diskMapping struct {
	file       *diskFile
	start, end int64
}

// Store fails past the file's end, where a real one would get a signal.
func (m *diskMapping) Store(p []byte, offset int64) bool {
	size, err := m.file.Size()
	if err != nil || offset < m.start || offset+int64(len(p)) > min(m.end, size) {
		return false
	}
	_, err = m.file.WriteAt(p, offset)
	return err == nil
}

func (m *diskMapping) Close() error {
	m.end = m.start
	return nil
}
