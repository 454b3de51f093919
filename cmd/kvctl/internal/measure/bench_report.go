package measure

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/tamisdb/tamis"
	"github.com/tamisdb/tamis/cmd/kvctl/internal/console"
	"github.com/tamisdb/tamis/cmd/kvctl/internal/render"
	"github.com/tamisdb/tamis/internal/readamp"
)

// A figure is one thing that can be said of a point.
type figure struct {
	name string
	of   func(*readamp.Point) string
}

func perLookup(name string, count func(*readamp.Point) int64) figure {
	return figure{name, func(p *readamp.Point) string { return formatMean(p.Each(count(p))) }}
}

func ofFilters(name string, rate func(*readamp.Point) float64) figure {
	return figure{name, func(p *readamp.Point) string {
		if p.ReadsSaved+p.FalsePositives == 0 {
			return "-"
		}
		return render.Percent(rate(p))
	}}
}

var (
	filtersAsked = perLookup("Filters asked", func(p *readamp.Point) int64 { return p.FilterChecks })
	readsSaved   = perLookup("Reads saved", func(p *readamp.Point) int64 { return p.ReadsSaved })
	readsMade    = perLookup("Reads made", (*readamp.Point).Blocks)
	fromCache    = perLookup("  from the cache", func(p *readamp.Point) int64 { return p.CacheHits })
	fromFiles    = perLookup("  from files", func(p *readamp.Point) int64 { return p.BlockReads })
	fileReads    = perLookup("File reads", (*readamp.Point).FileReads)
	pageReads    = perLookup("Filter and index reads", func(p *readamp.Point) int64 { return p.PageReads })
	bytesRead    = perLookup("File bytes", func(p *readamp.Point) int64 { return p.BytesRead })
	meanTime     = figure{"Mean time", func(p *readamp.Point) string { return render.Duration(p.Mean) }}
	tailTimes    = []figure{
		{"p50", func(p *readamp.Point) string { return render.Duration(p.P50) }},
		{"p99", func(p *readamp.Point) string { return render.Duration(p.P99) }},
		{"p99.9", func(p *readamp.Point) string { return render.Duration(p.P999) }},
	}

	filterKind   = figure{"Filters", func(p *readamp.Point) string { return p.Filters }}
	filterBits   = figure{"Bits/key", func(p *readamp.Point) string { return fmt.Sprintf("%.2f", p.BitsPerKey) }}
	measuredRate = ofFilters("False pos.", (*readamp.Point).MeasuredRate)
	expectedRate = ofFilters("Expected", func(p *readamp.Point) float64 { return p.ExpectedRate })
	// sweptFigures tells the points of each sweep apart.
	sweptFigures = map[readamp.Sweep][]figure{
		readamp.SweepBits:   {filterBits, measuredRate, expectedRate},
		readamp.SweepPolicy: {filterBits, measuredRate, expectedRate},
		readamp.SweepAbsent: {{"Absent", func(p *readamp.Point) string { return render.Percent(p.AbsentShare) }}},
		readamp.SweepCache:  {{"Memory", func(p *readamp.Point) string { return render.Bytes(p.MemoryBytes) }}},
		readamp.SweepSize: {
			{"Keys", func(p *readamp.Point) string { return render.Count(p.Keys) }},
			{"Runs", func(p *readamp.Point) string { return render.Count(p.Runs) }},
		},
	}
)

// formatMean keeps three significant digits up to four places, or all those before the point.
func formatMean(mean float64) string {
	if mean == 0 || mean >= 100 {
		return render.Count(int64(math.Round(mean)))
	}
	if mean < 0.0001 {
		return "<0.0001"
	}
	return strconv.FormatFloat(mean, 'f', min(2-int(math.Floor(math.Log10(mean))), 4), 64)
}

func printBench(con *console.Console, report BenchReport) {
	last := &report.Points[len(report.Points)-1]
	if report.Sweep != readamp.SweepSize {
		con.Printf("%s in %s, %s on disk. ", render.Counted(last.Keys, "key"), render.Counted(last.Runs, "sorted run"), render.Bytes(last.DiskBytes))
	}
	con.Printf("%s a pass", render.Counted(last.Lookups, "lookup"))
	if report.Sweep != readamp.SweepNone && report.Sweep != readamp.SweepAbsent {
		con.Printf(", %s absent", render.Percent(last.AbsentShare))
	}
	if report.Sweep != readamp.SweepSize && report.Sweep != readamp.SweepCache {
		con.Printf(", in %s of memory", render.Bytes(last.MemoryBytes))
	}
	if last.Cold {
		con.Printf(", on a cold disk")
	}
	con.Printf(".\n\n")

	if report.Sweep != readamp.SweepNone {
		printSweep(con, report)
		return
	}
	printLevelFilters(con, &report.Points[1])
	con.Printf("\n")
	printComparison(con, report.Points, append([]figure{filtersAsked, readsSaved, readsMade, fromCache, fromFiles, pageReads, bytesRead}, tailTimes...))
}

// printLevelFilters prints the levels, and how their filters did in a pass of absent keys.
func printLevelFilters(con *console.Console, p *readamp.Point) {
	largest := slices.MaxFunc(p.Levels, func(a, b tamis.LevelStats) int { return cmp.Compare(a.Bytes, b.Bytes) }).Bytes
	var rows [][]string
	for number, level := range p.Levels {
		if level.Tables == 0 {
			continue
		}
		bits, expected, measured := "none", "-", "-"
		if f := level.Filter; f.Bytes > 0 {
			bits, expected = fmt.Sprintf("%.1f", f.BitsPerKey), render.Percent(f.ExpectedRate)
		}
		if level.Filter.Skips+level.Filter.FalsePositives > 0 {
			measured = render.Percent(level.Filter.MeasuredRate)
		}
		rows = append(rows, []string{
			render.Level(number), render.Count(level.Tables), render.Count(level.Keys), render.Bytes(level.Bytes),
			con.Paint(console.Cyan, render.Bar(float64(level.Bytes)/float64(largest), 8)), bits, measured, expected,
		})
	}
	if len(rows) == 0 {
		con.Printf("All keys are still in the log, so no lookup reads a table.\n")
		return
	}
	con.PrintTable("lrrrlrrr", []string{"Level", "Tables", "Keys", "Size", "", "Bits/key", "False positives", "Expected"}, rows)
}

// printComparison prints the four points of readamp.SweepNone side by side.
func printComparison(con *console.Console, points []readamp.Point, figures []figure) {
	const width = len("no filters")
	pair := func(left, right string) string { return fmt.Sprintf("%*s  %*s", width+2, left, width, right) }
	rows := [][]string{{"", pair("no filters", "filters"), pair("no filters", "filters")}}
	for _, f := range figures {
		rows = append(rows, []string{f.name, pair(f.of(&points[0]), f.of(&points[1])), pair(f.of(&points[2]), f.of(&points[3]))})
	}
	con.PrintTable("lrr", []string{"For each lookup", "───── Absent key ─────", "──── Present key ─────"}, rows)
}

func printSweep(con *console.Console, report BenchReport) {
	figures := slices.Concat([]figure{filterKind}, sweptFigures[report.Sweep], []figure{readsSaved, readsMade, fileReads, bytesRead}, tailTimes)
	var header []string
	rows := make([][]string, len(report.Points))
	for _, f := range figures {
		header = append(header, f.name)
		for i := range rows {
			rows[i] = append(rows[i], f.of(&report.Points[i]))
		}
	}
	con.PrintTable(strings.Repeat("r", len(figures)), header, rows)
}
