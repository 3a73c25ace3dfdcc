package semantic

import (
	"bytes"

	"cinch/servers/search/symbols"
)

// A chunk ends where a definition starts once it has leastChunk bytes, or sooner
// if that definition would take it over usualChunk. Long ones are cut at lines.
const (
	tinyChunk  = 200
	leastChunk = 600
	usualChunk = 1500
	mostChunk  = 2000
)

// chunkEnds covers a text without gaps. Definitions may lie beyond its end.
func chunkEnds(text []byte, defined []symbols.Symbol) (ends []int) {
	start := 0
	for at := 0; at < len(text); {
		for len(defined) > 0 && defined[0].Start <= at {
			defined = defined[1:]
		}
		next := len(text)
		if len(defined) > 0 {
			next = min(next, defined[0].Start)
		}
		if at-start >= leastChunk || at-start > tinyChunk && next-start > usualChunk {
			ends, start = append(ends, at), at
		}
		for next-start > mostChunk {
			start += cutLength(text[start : start+usualChunk])
			ends = append(ends, start)
		}
		at = next
	}
	return append(ends, len(text))
}

// cutLength prefers a blank line, then any line end, then a space.
func cutLength(text []byte) int {
	for _, gap := range []string{"\n\n", "\n\r\n", "\n", " "} {
		if at := bytes.LastIndex(text[leastChunk:], []byte(gap)); at >= 0 {
			return leastChunk + at + len(gap)
		}
	}
	return len(text)
}
