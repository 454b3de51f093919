package vfs

import (
	"io"
	"slices"
)

type memLock struct {
	fs         *memFS
	file       *memFile
	mode       LockMode
	start, end int64 // the offsets that it marks
}

func (m *memFS) Lock(name string, mode LockMode) (io.Closer, error) {
	return m.lock(name, &memLock{fs: m, mode: mode})
}

func (m *memFS) LockRange(name string, start, end int64) (io.Closer, error) {
	return m.lock(name, &memLock{fs: m, mode: Shared, start: start, end: end})
}

func (m *memFS) lock(name string, l *memLock) (io.Closer, error) {
	err := m.at("lock", name, func(e memEntry) (err error) {
		l.file, err = e.open(name, l.mode == Exclusive)
		if err != nil {
			return err
		}
		node := l.file.node
		if len(node.locks) > 0 && (l.mode == Exclusive || node.locks[0].mode == Exclusive) {
			return ErrLocked
		}
		node.locks = append(node.locks, l)
		return nil
	})
	if err != nil {
		return nil, err
	}
	return l, nil
}

func (m *memFS) RangeLocked(name string, start, end int64) (locked bool, err error) {
	err = m.atExisting("lock", name, func(e memEntry) error {
		locked = slices.ContainsFunc(e.node.locks, func(l *memLock) bool { return l.start < end && start < l.end })
		return nil
	})
	return locked, err
}

func (l *memLock) Close() error {
	if err := l.file.Close(); err != nil {
		return err
	}
	l.fs.mu.Lock()
	defer l.fs.mu.Unlock()
	node := l.file.node
	node.locks = slices.DeleteFunc(node.locks, func(other *memLock) bool { return other == l })
	return nil
}
