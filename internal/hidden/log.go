package hidden

// LogMethods are the unexported methods of these names on *wal.Writer and *wal.Reader.
type LogMethods[Writer, Reader any] struct {
	AppendSmall func(w Writer, record []byte) error
	SetCompress func(w Writer, compress bool)
	SyncTo      func(w Writer, size int64) error
	Follow      func(r Reader, offset, size int64)
}

var logMethods interface{ isLog() }

func (LogMethods[Writer, Reader]) isLog() {}

// SetLog is called as package wal starts.
func SetLog[Writer, Reader any](m LogMethods[Writer, Reader]) { logMethods = m }

// Log returns what was set.
func Log[Writer, Reader any]() LogMethods[Writer, Reader] {
	return logMethods.(LogMethods[Writer, Reader])
}
