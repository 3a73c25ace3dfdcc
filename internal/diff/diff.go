// Package diff compares texts by lines, and stays close to minimal however many have changed.
package diff

import (
	"math"
	"slices"
	"strings"

	"github.com/aymanbagabas/go-udiff"
)

// Edits turn before into after. They end with the one that brings their size past maxBytes.
func Edits(before, after string, maxBytes int) (edits []udiff.Edit) {
	a, b := slices.Collect(strings.Lines(before)), slices.Collect(strings.Lines(after))
	offset, line, size := 0, 0, 0
	advance := func(to int) int {
		for ; line < to; line++ {
			offset += len(a[line])
		}
		return offset
	}
	for _, d := range Lines(a, b) {
		e := udiff.Edit{Start: advance(d.Start), End: advance(d.End), New: strings.Join(b[d.ReplStart:d.ReplEnd], "")}
		if edits, size = append(edits, e), size+e.End-e.Start+len(e.New); size > maxBytes {
			break
		}
	}
	return edits
}

// Unified returns the whole diff, which is empty for equal texts.
func Unified(oldName, newName, before, after string) string {
	unified, err := udiff.ToUnified(oldName, newName, before, Edits(before, after, math.MaxInt), udiff.DefaultContextLines)
	if err != nil {
		panic(err) // the edits were computed from this very text
	}
	return unified
}
