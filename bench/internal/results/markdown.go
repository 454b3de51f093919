package results

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
)

const (
	noFigure = "-"
	ditto    = "″" // the same measurement as in the line above
)

// Markdown returns a table of medians for each section, with the method.
func (r *Run) Markdown() string {
	var out strings.Builder
	fmt.Fprintf(&out, "%s\n\nLess is better. A ratio is the peer's figure over that of Tamis: above 1, Tamis wins. A ″ stands for the figure above it.\n", r.Method)
	peers := slices.DeleteFunc(slices.Clone(r.Engines), func(e Engine) bool { return e.Role == Ours })
	section := ""
	for _, row := range r.Rows {
		if row.Section != section {
			section = row.Section
			writeHeader(&out, section, peers)
		}
		for _, cells := range r.lines(row, peers) {
			writeCells(&out, cells)
		}
	}
	out.WriteString("\n")
	for _, c := range r.Comparisons {
		for _, e := range r.Engines {
			top, hasTop := r.Median(c.Row, e.Name)
			bottom, hasBottom := r.Median(c.Over, e.Name)
			if hasTop && hasBottom {
				fmt.Fprintf(&out, "%s: %s\n\n", c.Title, ratio(top, bottom))
			}
		}
	}
	for _, e := range r.Engines {
		if e.Note != "" {
			fmt.Fprintf(&out, "- %s: %s\n", strings.TrimSpace(e.Title+" "+e.Version), e.Note)
		}
	}
	return out.String()
}

func writeHeader(out *strings.Builder, section string, peers []Engine) {
	cells := []string{"Work", "Unit", "Tamis"}
	for _, peer := range peers {
		cells = append(cells, peer.Title)
	}
	cells = append(cells, "Best LSM ÷ Tamis", "bbolt ÷ Tamis")
	fmt.Fprintf(out, "\n### %s\n\n", section)
	writeCells(out, cells)
	writeCells(out, append([]string{"---", "---"}, slices.Repeat([]string{"---:"}, len(cells)-2)...))
}

func writeCells(out *strings.Builder, cells []string) {
	fmt.Fprintf(out, "| %s |\n", strings.Join(cells, " | "))
}

// lines returns a line for each entry of Tamis that ran the row, or one for
// the peers alone.
func (r *Run) lines(row Row, peers []Engine) [][]string {
	var lines [][]string
	for _, e := range r.ourEntries(row) {
		lines = append(lines, r.line(row, e, peers))
	}
	if lines == nil {
		lines = append(lines, r.line(row, Engine{}, peers))
	}
	const firstPeer = 3
	for i := len(lines) - 1; i > 0; i-- {
		for column := firstPeer; column < firstPeer+len(peers); column++ {
			if cell := lines[i][column]; cell != noFigure && cell == lines[i-1][column] {
				lines[i][column] = ditto
			}
		}
	}
	return lines
}

func (r *Run) ourEntries(row Row) []Engine {
	return slices.DeleteFunc(slices.Clone(r.Engines), func(e Engine) bool {
		_, ran := r.Median(row.ID, e.Name)
		return !ran || e.Role != Ours
	})
}

func (r *Run) line(row Row, ours Engine, peers []Engine) []string {
	cells := []string{row.Title, row.Unit, noFigure}
	own, hasOwn := r.Median(row.ID, ours.Name)
	if hasOwn {
		cells[2] = number(own)
		if row.Unsynced {
			cells[0] += fmt.Sprintf(", `%s`", ours.Unsynced)
		}
		if ours.Variant != "" {
			cells[0] += ", " + ours.Variant
		}
	}
	hasBufferedLine := slices.ContainsFunc(r.ourEntries(row), func(e Engine) bool { return e.Unsynced == Buffered })
	figures := map[Role][]float64{}
	alike := map[Role]bool{} // whether a peer in the role promises just what Tamis does
	for _, peer := range peers {
		value, ran := r.Median(row.ID, peer.Name)
		promisesLess := row.Unsynced && ours.Unsynced == Written && peer.Unsynced == Buffered
		switch {
		case ran && promisesLess && !hasBufferedLine: // no other line shows it
			cells = append(cells, fmt.Sprintf("%s (`%s`)", number(value), peer.Unsynced))
		case !ran || promisesLess:
			cells = append(cells, noFigure)
		case row.Unmapped && peer.Mapped:
			cells = append(cells, number(value)+" (mapped)")
		default:
			cells = append(cells, number(value))
			figures[peer.Role] = append(figures[peer.Role], value)
			alike[peer.Role] = alike[peer.Role] || !row.Unsynced || peer.Unsynced == ours.Unsynced
		}
	}
	for _, role := range []Role{LSM, BTree} {
		cell := noFigure
		if hasOwn && alike[role] {
			cell = ratio(slices.Min(figures[role]), own)
		}
		cells = append(cells, cell)
	}
	return cells
}

// number keeps three digits, or all those before the point.
func number(v float64) string {
	if v >= 100 {
		return humanize.Comma(int64(math.Round(v)))
	}
	return fmt.Sprintf("%.3g", v)
}

func ratio(top, bottom float64) string {
	if bottom == 0 {
		return noFigure
	}
	return fmt.Sprintf("%.2f", top/bottom)
}
