package diff

import (
	"slices"

	"github.com/aymanbagabas/go-udiff/lcs"
)

// exactDiffLines is the size up to which the library's diff is sure to be
// minimal. Past about as many changes it gives up, and calls kept lines changed.
const exactDiffLines = 100

// Lines splits a large input at the lines that stand once on each side, and
// diffs the gaps between those.
func Lines(a, b []string) (diffs []lcs.Diff) {
	if len(a)+len(b) <= exactDiffLines {
		return lcs.DiffLines(a, b)
	}
	x, y := 0, 0
	for _, pair := range append(uniquePairs(a, b), [2]int{len(a), len(b)}) {
		for _, d := range diffGap(a[x:pair[0]], b[y:pair[1]]) {
			diffs = append(diffs, lcs.Diff{Start: x + d.Start, End: x + d.End, ReplStart: y + d.ReplStart, ReplEnd: y + d.ReplEnd})
		}
		x, y = pair[0]+1, pair[1]+1
	}
	return diffs
}

func diffGap(a, b []string) (diffs []lcs.Diff) {
	switch {
	case slices.Equal(a, b):
		return nil
	case len(a) == 0 || len(b) == 0:
		return []lcs.Diff{{End: len(a), ReplEnd: len(b)}}
	case len(a) != len(b) || len(a) > 1 && len(a)+len(b) <= exactDiffLines:
		return lcs.DiffLines(a, b)
	}
	for i := range a { // most likely each line stands where it stood
		if last := len(diffs) - 1; a[i] != b[i] && last >= 0 && diffs[last].End == i {
			diffs[last].End, diffs[last].ReplEnd = i+1, i+1
		} else if a[i] != b[i] {
			diffs = append(diffs, lcs.Diff{Start: i, End: i + 1, ReplStart: i, ReplEnd: i + 1})
		}
	}
	return diffs
}

// uniquePairs returns the positions of the longest run of lines that stand once
// in each text, and in the same order.
func uniquePairs(a, b []string) (pairs [][2]int) {
	type place struct{ inA, inB, indexInB int }
	places := make(map[string]place, len(a))
	for _, line := range a {
		places[line] = place{inA: places[line].inA + 1}
	}
	for i, line := range b {
		if p, ok := places[line]; ok {
			places[line] = place{p.inA, p.inB + 1, i}
		}
	}
	type link struct {
		pair     [2]int
		previous *link
	}
	var ends []*link // of the best run of each length
	for i, line := range a {
		if p := places[line]; p.inA == 1 && p.inB == 1 {
			length, _ := slices.BinarySearchFunc(ends, p.indexInB, func(l *link, index int) int { return l.pair[1] - index })
			next := &link{pair: [2]int{i, p.indexInB}}
			if length > 0 {
				next.previous = ends[length-1]
			}
			ends = slices.Replace(ends, length, min(length+1, len(ends)), next)
		}
	}
	if len(ends) > 0 {
		for l := ends[len(ends)-1]; l != nil; l = l.previous {
			pairs = append(pairs, l.pair)
		}
	}
	slices.Reverse(pairs)
	return pairs
}
