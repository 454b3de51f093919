package console

import (
	"strings"
	"unicode/utf8"
)

// PrintTable lines rows up under a header, which may be nil. Align has an l or
// an r for each column. Cells may be painted.
func (c *Console) PrintTable(align string, header []string, rows [][]string) {
	if header != nil {
		painted := make([]string, len(header))
		for i, name := range header {
			painted[i] = c.Paint(bold, name)
		}
		rows = append([][]string{painted}, rows...)
	}
	widths := make([]int, len(align))
	for _, row := range rows {
		for i, cell := range row {
			widths[i] = max(widths[i], cellWidth(cell))
		}
	}
	for _, row := range rows {
		var line strings.Builder
		for i, cell := range row {
			if pad := strings.Repeat(" ", widths[i]-cellWidth(cell)); align[i] == 'r' {
				line.WriteString(pad + cell + "  ")
			} else {
				line.WriteString(cell + pad + "  ")
			}
		}
		c.Printf("%s\n", strings.TrimRight(line.String(), " "))
	}
}

// cellWidth leaves out what Paint has added.
func cellWidth(cell string) (width int) {
	for cell != "" {
		text, code, _ := strings.Cut(cell, "\x1b[")
		width += utf8.RuneCountInString(text)
		_, cell, _ = strings.Cut(code, "m")
	}
	return width
}
