package search

import (
	"bytes"
	"strings"

	"cinch/internal/serverkit"
	"cinch/servers/search/match"
)

const maxLineBytes = 400

type foundLine struct {
	number  int
	text    string
	matches bool
}

// A lineCollector turns a file's matches, in order, into numbered lines with context.
type lineCollector struct {
	matcher *match.Matcher
	context int
	// collect is off if lines are only counted.
	collect bool

	text []byte
	// next is the start of the first line not yet passed, and number its number.
	next, number int
	// trailing is how many lines of context the last match is still owed.
	trailing    int
	count, size int
	lines       []foundLine
}

// begin goes on with another piece of the file.
func (c *lineCollector) begin(text []byte, firstLine int) {
	c.text, c.next, c.number, c.trailing = text, 0, firstLine, 0
}

func (c *lineCollector) end() { c.addTrailing(len(c.text)) }

// add takes the lines that a span touches.
func (c *lineCollector) add(found match.Span) {
	if found.Start > c.next {
		start := c.next + match.LineStart(c.text[c.next:], found.Start-c.next)
		if start == len(c.text) {
			return // there is no line after the last line feed
		}
		c.addTrailing(start)
		c.addLeading(start)
	}
	for c.next < max(found.End, found.Start+1) && c.next < len(c.text) {
		c.take(true, found.Start)
	}
	c.trailing = c.context
}

func (c *lineCollector) addTrailing(end int) {
	for ; c.trailing > 0 && c.next < end; c.trailing-- {
		c.take(false, 0)
	}
}

// addLeading passes the lines before end, and takes the last few.
func (c *lineCollector) addLeading(end int) {
	start := end
	for leading := c.context; leading > 0 && start > c.next; leading-- {
		start = match.LineStart(c.text, start-1)
	}
	if c.collect {
		c.number += bytes.Count(c.text[c.next:start], []byte("\n"))
	}
	for c.next = start; c.next < end; {
		c.take(false, 0)
	}
}

// take passes one line, in which a match starts no earlier than from.
func (c *lineCollector) take(matches bool, from int) {
	end := match.LineEnd(c.text, c.next)
	if matches {
		c.count++
	}
	if c.collect && c.size <= serverkit.ResultBudget {
		line, focus := bytes.TrimSuffix(c.text[c.next:end], []byte("\r")), max(0, from-c.next)
		if matches && focus == 0 && len(line) > maxLineBytes {
			for found := range c.matcher.All(c.text[c.next:end]) {
				focus = found.Start
				break
			}
		}
		text := clip(line, focus, maxLineBytes)
		c.lines, c.size = append(c.lines, foundLine{c.number, text, matches}), c.size+len(text)+len("1:\n")
	}
	c.next, c.number = end+1, c.number+1
}

// clip cuts a long line to the part around focus.
func clip(line []byte, focus, limit int) string {
	start := max(0, min(focus-limit/4, len(line)-limit))
	end := min(len(line), start+limit)
	text := strings.ToValidUTF8(string(line[start:end]), "\uFFFD")
	if start > 0 {
		text = "[...]" + strings.TrimPrefix(text, "\uFFFD")
	}
	if end < len(line) {
		text = strings.TrimSuffix(text, "\uFFFD") + "[...]"
	}
	return text
}
