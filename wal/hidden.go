package wal

import "github.com/tamisdb/tamis/internal/hidden"

func init() {
	hidden.SetLog(hidden.LogMethods[*Writer, *Reader]{
		AppendSmall: (*Writer).appendSmall,
		SetCompress: (*Writer).setCompress,
		SyncTo:      (*Writer).syncTo,
		Follow:      (*Reader).follow,
	})
}
