package inside

import (
	"fmt"

	"github.com/tamisdb/tamis"
	"github.com/tamisdb/tamis/cmd/kvctl/internal/console"
	"github.com/tamisdb/tamis/cmd/kvctl/internal/render"
)

// printLevels prints the levels that hold tables, each with a bar for its size.
func printLevels(con *console.Console, s *tamis.Stats) {
	var all tamis.LevelStats
	var largest int64
	for _, level := range s.Levels {
		all.Tables, all.Keys, all.Bytes = all.Tables+level.Tables, all.Keys+level.Keys, all.Bytes+level.Bytes
		largest = max(largest, level.Bytes)
	}
	row := func(name string, level tamis.LevelStats) []string {
		return []string{name, render.Count(level.Tables), render.Count(level.Keys), render.Bytes(level.Bytes)}
	}
	var rows [][]string
	for number, level := range s.Levels {
		if level.Tables > 0 {
			rows = append(rows, append(row(render.Level(number), level), con.Paint(console.Cyan, render.Bar(float64(level.Bytes)/float64(largest), 30))))
		}
	}
	con.PrintTable("lrrrl", []string{"Level", "Tables", "Keys", "Size"}, append(rows, row("all", all)))
}

// printFilters prints each level's filters, and what lookups got from them.
func printFilters(con *console.Console, s *tamis.Stats) {
	var rows [][]string
	for number, level := range s.Levels {
		if level.Tables > 0 || level.Filter.Checks > 0 {
			rows = append(rows, filterRow(render.Level(number), level.Filter))
		}
	}
	header := []string{"Filters", "Bits/key", "Fill", "Expected", "Measured", "Reads saved", "Memory", "Built in"}
	con.PrintTable("lrrrrrrr", header, append(rows, filterRow("all", s.Filter)))
}

func filterRow(name string, f tamis.FilterStats) []string {
	row := []string{name, "none", "-", "-", "-", "-", "-", "-"}
	if f.Bytes > 0 {
		row[1], row[2], row[3] = fmt.Sprintf("%.1f", f.BitsPerKey), render.Percent(f.FillRatio), render.Percent(f.ExpectedRate)
		row[6], row[7] = render.Bytes(f.Bytes), render.Duration(f.BuildTime)
	}
	if f.Skips+f.FalsePositives > 0 {
		row[4], row[5] = render.Percent(f.MeasuredRate), render.Count(f.Skips)
	}
	return row
}
