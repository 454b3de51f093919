package hidden

// Identity tells a table from every other. It is drawn at random as the table is
// written, so only a copy of the same bytes shares it. A table of format 1 has
// the zero Identity.
type Identity [16]byte

// A Request is one Get of a GetMany, for *sstable.Reader and sstable.Lookup.
type Request[Reader, Lookup any] struct {
	Reader Reader
	Key    []byte
	Lookup Lookup
	Value  []byte // Get's dst, and then its result
	Err    error
}

// MaxRequests go side by side in a GetMany. That many keep a disk busy, and fit the processor's cache.
const MaxRequests = 64

// TableMethods is for *sstable.Writer, *sstable.Reader and sstable.Lookup.
type TableMethods[Writer, Reader, Lookup any] struct {
	// Written returns the identity of the table that w writes.
	Written func(w Writer) Identity
	// Stored returns a table's identity, as the file has it.
	Stored func(r Reader) (Identity, error)
	// Expect makes a file with another identity damage, however intact: it is some other
	// table. The zero Identity expects nothing. Call it before the reader's first use.
	Expect func(r Reader, id Identity)
	// GetMany answers up to MaxRequests, each as its reader's Get would.
	GetMany func(requests []*Request[Reader, Lookup])
}

var tableMethods interface{ isTable() }

func (TableMethods[Writer, Reader, Lookup]) isTable() {}

// SetTable is called as package sstable starts.
func SetTable[Writer, Reader, Lookup any](m TableMethods[Writer, Reader, Lookup]) { tableMethods = m }

// Table returns what was set.
func Table[Writer, Reader, Lookup any]() TableMethods[Writer, Reader, Lookup] {
	return tableMethods.(TableMethods[Writer, Reader, Lookup])
}
