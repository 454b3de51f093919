package results

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestTablesCompareLikeWithLike(t *testing.T) {
	r := Run{
		Engines: []Engine{
			{Name: "ours", Role: Ours, Unsynced: Buffered},
			{Name: "ours-written", Role: Ours, Unsynced: Written},
			{Name: "buffers", Role: LSM, Unsynced: Buffered},
			{Name: "maps", Role: LSM, Unsynced: Written, Mapped: true},
			{Name: "tree", Role: BTree, Unsynced: Written},
		},
		Rows: []Row{
			{ID: "fill", Title: "Fill", Unit: "ns", Unsynced: true},
			{ID: "reads", Title: "Reads", Unit: "calls", Unmapped: true},
			{ID: "once", Title: "Once", Unit: "ns", Unsynced: true},
		},
		Comparisons: []Comparison{{Title: "Fill over reads", Row: "fill", Over: "reads"}},
	}
	add := func(row, engine, way string, values ...float64) {
		for _, value := range values {
			r.Samples = append(r.Samples, Sample{Row: row, Engine: engine, Way: way, Value: value})
		}
	}
	add("fill", "ours", "", 900, 100, 50)
	add("fill", "ours-written", "", 150, 250)
	add("fill", "buffers", "", 300)
	add("fill", "maps", "", 1000)
	add("fill", "tree", "", 2000)
	add("reads", "ours", "", 0.01)
	add("reads", "buffers", "unsteady", 0.001, 1, 1)
	add("reads", "buffers", "better", 0.03, 0.03, 0.03)
	add("reads", "maps", "", 0)
	add("once", "ours-written", "", 10)
	add("once", "buffers", "", 20)
	add("once", "maps", "", 40)

	tables := r.Markdown()
	assert.Contains(t, tables, "| Fill, `Buffered` | ns | 100 | 300 | 1,000 | 2,000 | 3.00 | - |\n")
	assert.Contains(t, tables, "| Fill, `Written` | ns | 200 | - | ″ | ″ | 5.00 | 10.00 |\n")
	assert.Contains(t, tables, "| Reads | calls | 0.01 | 0.03 | 0 (mapped) | - | 3.00 | - |\n")
	assert.Contains(t, tables, "| Once, `Written` | ns | 10 | 20 (`Buffered`) | 40 | - | 4.00 | - |\n")
	assert.Contains(t, tables, "Fill over reads: 10000.00\n")
}
