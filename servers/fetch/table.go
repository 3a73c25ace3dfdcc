package fetch

import (
	"bytes"
	"strconv"
	"strings"

	"github.com/JohannesKaufmann/dom"
	"github.com/JohannesKaufmann/html-to-markdown/v2/converter"
	"golang.org/x/net/html"
	"golang.org/x/net/html/atom"
)

// maxSpannedColumns bounds the empty cells that spans add to a row.
const maxSpannedColumns = 32

// maxLabelBytes bounds a header that is repeated for each row.
const maxLabelBytes = 80

// A shape is what a table is made of, without the tables in it.
type shape struct {
	rows, cells int
	// hasHeader means that the first row names the columns.
	hasHeader, isPresentation bool
	// No cell of a Markdown table can hold code blocks, nor sections: headings and tables.
	hasCode, hasSections bool
}

func shapeOf(table *html.Node) shape {
	s := shape{isPresentation: dom.GetAttributeOr(table, "role", "") == "presentation"}
	for _, row := range outermost(table, func(n *html.Node) bool { return n.DataAtom == atom.Tr }) {
		cells := dom.AllChildElements(row)
		if s.rows++; s.rows == 1 && len(cells) > 1 {
			s.hasHeader = cells[len(cells)-1].DataAtom == atom.Th || row.Parent.DataAtom == atom.Thead
		}
		s.cells += len(cells)
		for _, n := range outermost(row, func(n *html.Node) bool {
			return n.DataAtom == atom.Pre || n.DataAtom == atom.Table || isHeading(n.DataAtom)
		}) {
			s.hasCode, s.hasSections = s.hasCode || n.DataAtom == atom.Pre, s.hasSections || n.DataAtom != atom.Pre
		}
	}
	return s
}

// isData tells a table of data from one that lays out a page or a listing.
func (s shape) isData() bool {
	return s.cells > s.rows && !s.isPresentation && (!s.hasCode && !s.hasSections || s.rows > 1 && (s.hasHeader || !s.hasSections))
}

// renderTable writes a table whose cells stay with their headers despite spans. The
// converter's own plugin gives up on a list in a cell, and fills in spans of any size.
func renderTable(ctx converter.Context, table *html.Node, s shape) string {
	var caption string
	var rows [][]string
	var freeFrom [maxSpannedColumns]int // the first row in which no cell above covers a column
	width := 0
	for _, n := range outermost(table, func(n *html.Node) bool { return n.DataAtom == atom.Tr || n.DataAtom == atom.Caption }) {
		if n.DataAtom == atom.Caption {
			caption = renderCell(ctx, n)
			continue
		}
		var row []string
		for _, cell := range dom.AllChildElements(n) {
			for len(row) < maxSpannedColumns && freeFrom[len(row)] > len(rows) {
				row = append(row, "")
			}
			first := len(row)
			row = append(row, renderCell(ctx, cell))
			for column := first; column < min(first+span(cell, "colspan"), maxSpannedColumns); column++ {
				if freeFrom[column] = len(rows) + span(cell, "rowspan"); column > first {
					row = append(row, "")
				}
			}
		}
		rows, width = append(rows, row), max(width, len(row))
	}
	if s.hasCode || s.hasSections {
		return "\n\n" + caption + "\n\n" + records(rows, s.hasHeader) + "\n\n"
	}
	return "\n\n" + caption + "\n\n" + grid(rows, width) + "\n\n"
}

func grid(rows [][]string, width int) string {
	var lines []string
	for _, row := range rows {
		for i := range row {
			row[i] = oneLine(row[i])
		}
		switch {
		case strings.Join(row, "") == "":
		case lines == nil:
			lines = append(lines, "| "+strings.Join(append(row, make([]string, width-len(row))...), " | ")+" |", strings.Repeat("|---", width)+"|")
		default:
			lines = append(lines, "| "+strings.Join(row, " | ")+" |")
		}
	}
	return strings.Join(lines, "\n")
}

// records writes each cell under its column's name, with rules between the rows.
func records(rows [][]string, hasHeader bool) string {
	var out strings.Builder
	var labels []string
	for r, row := range rows {
		for i, cell := range row {
			if i == len(labels) {
				labels = append(labels, "Column "+strconv.Itoa(i+1))
			}
			switch {
			case cell == "":
			case r == 0 && hasHeader && len(cell) <= maxLabelBytes:
				labels[i] = oneLine(cell)
			case strings.Contains(cell, "\n"):
				out.WriteString(labels[i] + ":\n\n" + cell + "\n\n")
			default:
				out.WriteString(labels[i] + ": " + cell + "\n")
			}
		}
		if out.Len() > 0 && r < len(rows)-1 {
			out.WriteString("\n---\n\n")
		}
	}
	return out.String()
}

func span(cell *html.Node, key string) int {
	count, _ := strconv.ParseInt(dom.GetAttributeOr(cell, key, "1"), 10, 16) // too large gives the largest
	return max(1, int(count))
}

func renderCell(ctx converter.Context, cell *html.Node) string {
	var content bytes.Buffer
	ctx.RenderChildNodes(ctx, &content, cell)
	return strings.TrimSpace(content.String())
}

func oneLine(cell string) string {
	var lines []string
	for line := range strings.Lines(cell) {
		if line = strings.TrimSpace(line); line != "" {
			lines = append(lines, strings.ReplaceAll(line, "|", `\|`))
		}
	}
	return strings.Join(lines, "<br>")
}
