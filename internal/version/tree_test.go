package version

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tamisdb/tamis/internal/testkit"
)

func (n *node) leaves() (count int) {
	if n.isLeaf() {
		return 1
	}
	for _, child := range n.children {
		count += child.leaves()
	}
	return count
}

func TestATreeShrinksWithItsTables(t *testing.T) {
	tables := make([]*Table, 20*fanout)
	for i := range tables {
		key := fmt.Appendf(nil, "%05d", i)
		tables[i] = new(Table)
		tables[i].Smallest, tables[i].Largest = key, key
	}
	root, rng := noTables.spliced(0, 0, tables), testkit.Rand(1)
	for count := len(tables); count > 1; count-- {
		require.LessOrEqual(t, root.leaves(), 1+2*count/fanout, "leaves are half full on average")
		position := rng.IntN(count)
		root = root.spliced(position, position+1, nil)
	}
	require.True(t, root.isLeaf())
}
