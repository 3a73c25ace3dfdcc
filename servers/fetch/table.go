package fetch

import (
	"bytes"
	"slices"
	"strconv"
	"strings"

	"github.com/JohannesKaufmann/dom"
	"github.com/JohannesKaufmann/html-to-markdown/v2/converter"
	"golang.org/x/net/html"
	"golang.org/x/net/html/atom"
)

// maxSpannedColumns bounds the empty cells that spans add to a row.
const maxSpannedColumns = 32

// isGrid tells a table of data from one that lays out a page, or holds what no Markdown cell can.
func isGrid(table *html.Node) bool {
	rows, cells := 0, 0
	for n := range table.Descendants() {
		switch tag := n.DataAtom; {
		case tag == atom.Table, tag == atom.Pre, isHeading(tag):
			return false
		case tag == atom.Tr:
			rows++
		case tag == atom.Td, tag == atom.Th:
			cells++
		}
	}
	return cells > rows && dom.GetAttributeOr(table, "role", "") != "presentation"
}

// renderGrid writes a table whose cells stay under their headers despite spans. The
// converter's own plugin gives up on a list in a cell, and fills in spans of any size.
func renderGrid(ctx converter.Context, table *html.Node) string {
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
	rows = slices.DeleteFunc(rows, func(row []string) bool { return strings.Join(row, "") == "" })
	lines := []string{"", "", caption, ""}
	for i, row := range rows {
		if i == 0 {
			lines = append(lines, "| "+strings.Join(append(row, make([]string, width-len(row))...), " | ")+" |", strings.Repeat("|---", width)+"|")
		} else {
			lines = append(lines, "| "+strings.Join(row, " | ")+" |")
		}
	}
	return strings.Join(lines, "\n") + "\n\n"
}

func span(cell *html.Node, key string) int {
	count, _ := strconv.ParseInt(dom.GetAttributeOr(cell, key, "1"), 10, 16) // too large gives the largest
	return max(1, int(count))
}

func renderCell(ctx converter.Context, cell *html.Node) string {
	var content bytes.Buffer
	ctx.RenderChildNodes(ctx, &content, cell)
	var lines []string
	for line := range strings.Lines(content.String()) {
		if line = strings.TrimSpace(line); line != "" {
			lines = append(lines, strings.ReplaceAll(line, "|", `\|`))
		}
	}
	return strings.Join(lines, "<br>")
}
