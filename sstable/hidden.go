package sstable

import "github.com/tamisdb/tamis/internal/hidden"

func init() {
	hidden.SetTable(hidden.TableMethods[*Writer, *Reader, Lookup]{
		Written: func(w *Writer) hidden.Identity { return w.identity },
		Stored:  (*Reader).storedIdentity,
		Expect:  func(r *Reader, id hidden.Identity) { r.expected = id },
		GetMany: getMany,
	})
}
