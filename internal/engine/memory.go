package engine

import (
	"slices"

	"github.com/tamisdb/tamis/internal/ledger"
)

// rebalance tells the ledger what the view holds, and returns the size at which a layer is now full.
func (e *Engine) rebalance() (layerBytes int64) {
	v := e.view.Load()
	return e.ledger.Update(ledger.Usage{
		Tables: v.Totals.MemoryBytes + v.Blobs.MemoryBytes, Memtables: v.memtableBytes(), PinnedMemtables: e.pinnedMemtableBytes(v),
	})
}

func (v *view) memtableBytes() (total int64) {
	for _, l := range v.layers {
		total += l.Table.HeldBytes()
	}
	return total
}

// pinnedMemtableBytes is what only open iterators and watches keep alive.
func (e *Engine) pinnedMemtableBytes(current *view) (total int64) {
	counted := slices.Clip(current.layers)
	e.pins.each(func(p *pin) {
		if p.view == nil || p.view == current {
			return
		}
		for _, l := range slices.Concat(p.view.layers, p.later) {
			if !hasLayer(counted, &l) {
				counted = append(counted, l)
				total += l.Table.HeldBytes()
			}
		}
	})
	return total
}

func hasLayer(layers []layer, l *layer) bool {
	return slices.ContainsFunc(layers, func(other layer) bool { return other.Table == l.Table })
}
