package search

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"strings"
	"sync"

	"cinch/internal/serverkit"
	"cinch/internal/workspace"
)

const (
	maxFileBytes = 256 << 20
	maxLineBytes = 400
)

// scanned is what a search found in one file.
type scanned struct {
	count int
	// lines holds the matching lines and their context, as far as they can be shown.
	lines []foundLine
	err   error
}

type foundLine struct {
	number  int
	text    string
	matches bool
}

type buffers struct{ file, lower []byte }

var bufferPool = sync.Pool{New: func() any { return new(buffers) }}

func (g *grep) scan(ctx context.Context, path string) (found scanned) {
	buffers := bufferPool.Get().(*buffers)
	defer bufferPool.Put(buffers)
	text, err := workspace.ReadText(path, maxFileBytes, &buffers.file)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return scanned{err: err}
	}
	if bytes.IndexByte(text, '\r') >= 0 {
		text = bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n"))
	}
	lines := lineCollector{text: text, context: g.ContextLines, number: 1, collect: g.Output == "lines"}
	g.pattern.each(text, &buffers.lower, func(match span) bool {
		lines.add(match)
		enough := g.Output == "files" || lines.collect && (lines.count > g.MaxResults || lines.size > serverkit.ResultBudget)
		return !enough && ctx.Err() == nil
	})
	lines.addContextUntil(len(text), 0)
	return scanned{count: lines.count, lines: lines.lines}
}

// A lineCollector turns matches, in order, into numbered lines with context.
type lineCollector struct {
	text    []byte
	context int
	collect bool

	// next is the start of the first line not yet passed, and number its number.
	next, number int
	// trailing is how many lines of context the last match is still owed.
	trailing    int
	count, size int
	lines       []foundLine
}

func (c *lineCollector) add(match span) {
	if match.start >= len(c.text) && bytes.HasSuffix(c.text, []byte("\n")) || len(c.text) == 0 {
		return // there is no line there
	}
	c.addContextUntil(lineAround(c.text, match.start).start, c.context)
	for c.next < max(match.end, match.start+1) && c.next < len(c.text) {
		c.take(true, match.start)
	}
	c.trailing = c.context
}

// addContextUntil passes the lines before end, and takes those that follow the
// last match closely or are among the leading last ones.
func (c *lineCollector) addContextUntil(end, leading int) {
	for ; c.trailing > 0 && c.next < end; c.trailing-- {
		c.take(false, 0)
	}
	start := end
	for ; leading > 0 && start > c.next; leading-- {
		start = lineAround(c.text, start-1).start
	}
	if start > c.next && c.collect && end < len(c.text) {
		c.number += bytes.Count(c.text[c.next:start], []byte("\n"))
	}
	for c.next = max(c.next, start); c.next < end; {
		c.take(false, 0)
	}
}

// take passes one line. A long one is cut to the part around focus.
func (c *lineCollector) take(matches bool, focus int) {
	line := lineAround(c.text, c.next)
	if matches {
		c.count++
	}
	if c.collect && c.size <= serverkit.ResultBudget {
		start := max(line.start, min(focus-maxLineBytes/4, line.end-maxLineBytes))
		end := min(line.end, start+maxLineBytes)
		text := strings.ToValidUTF8(string(c.text[start:end]), "\uFFFD")
		if start > line.start {
			text = "[...]" + strings.TrimPrefix(text, "\uFFFD")
		}
		if end < line.end {
			text = strings.TrimSuffix(text, "\uFFFD") + "[...]"
		}
		c.lines, c.size = append(c.lines, foundLine{c.number, text, matches}), c.size+len(text)+len("1:\n")
	}
	c.next, c.number = line.end+1, c.number+1
}
