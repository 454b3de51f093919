package admin

import (
	"context"

	"github.com/tamisdb/tamis/internal/manifest"
	"github.com/tamisdb/tamis/internal/storedir"
)

// salvageEdits is salvageLog for an edits file.
func salvageEdits(ctx context.Context, dir storedir.Dir, name string, mark manifest.LogMark, damage *Damage, visit func(*manifest.Edit)) error {
	return salvageRecords(ctx, dir, name, mark, damage, func(data []byte, offset int64) error {
		edit, err := manifest.DecodeEdit(data, dir.Join(name), offset)
		if err == nil {
			visit(edit)
		}
		return err
	})
}
