package search

import (
	"bytes"
	"fmt"
	"math/bits"
	"slices"
	"strconv"
	"strings"

	"cinch/servers/search/semantic"
)

// leastExcerptLineBytes is where a line is cut, unless a chunk has only a few.
const leastExcerptLineBytes = 160

type excerptLine struct {
	number int
	// text has the number before it, and a line feed.
	text     string
	mentions uint32
}

// showHit names the best chunk's range, shows as much of it as fits, and points to
// the file's other good chunks.
func showHit(name string, text []byte, chunks []semantic.Chunk, question *semantic.Question, budget int) string {
	chunk := chunks[0]
	var lines []excerptLine
	number, limit := chunk.Line, max(leastExcerptLineBytes, budget*3/4/(1+bytes.Count(text[chunk.Start:chunk.End], []byte("\n"))))
	for line := range bytes.Lines(text[chunk.Start:chunk.End]) {
		if len(bytes.TrimSpace(line)) > 0 {
			mentions, first := question.Mentions(line)
			lines = append(lines, excerptLine{number, numbered(number, line, first, limit), mentions})
		}
		number++
	}
	if len(lines) == 0 {
		return fmt.Sprintf("%s:%d-%[2]d", name, chunk.Line)
	}
	opening, heading := fmt.Sprintf("%s:%d-%d\n", name, lines[0].number, lines[len(lines)-1].number), ""
	if chunk.Heading > 0 {
		heading = numbered(chunk.Heading, lineAt(text, chunk.Heading), 0, leastExcerptLineBytes)
	}
	var others []string
	for _, other := range chunks[1:] {
		others = append(others, fmt.Sprintf("%d-%d", other.Line, other.Line+bytes.Count(text[other.Start:other.End-1], []byte("\n"))))
	}
	closing := ""
	if len(others) > 0 {
		closing = "[Also lines " + strings.Join(others, ", ") + "]"
	}
	lines = bestWindow(lines, chunk.Heading, budget-len(opening)-len(closing), len(heading))
	if at, isShown := slices.BinarySearchFunc(lines, chunk.Heading, func(l excerptLine, number int) int { return l.number - number }); !isShown {
		lines = slices.Insert(lines, at, excerptLine{text: heading})
	}
	var out strings.Builder
	for _, line := range lines {
		out.WriteString(line.text)
	}
	return strings.TrimSuffix(opening+out.String()+closing, "\n")
}

// numbered cuts a long line to the part around focus.
func numbered(number int, line []byte, focus, limit int) string {
	return strconv.Itoa(number) + ":" + clip(bytes.TrimRight(line, " \t\r\n"), focus, limit) + "\n"
}

func lineAt(text []byte, number int) []byte {
	for line := range bytes.Lines(text) {
		if number--; number == 0 {
			return line
		}
	}
	return nil
}

// bestWindow returns the run of lines that fits and has most of the question's terms.
// One that lacks the heading must leave room for it. Among equals, one with the
// heading near its start wins, as that shows the code and not only its comment.
func bestWindow(lines []excerptLine, heading, budget, headingBytes int) (best []excerptLine) {
	const perTerm, perLine, forHeading, leadLines = 8, 1, 12, 4
	bestScore := -1
	for start := range lines {
		var mentions uint32
		score, room, end := 0, budget-headingBytes, start
		for ; end < len(lines) && (end == start || len(lines[end].text) <= room || lines[end].number == heading); end++ {
			if mentions |= lines[end].mentions; lines[end].mentions != 0 {
				score += perLine
			}
			if lines[end].number != heading {
				room -= len(lines[end].text)
			} else if end-start <= leadLines {
				score += forHeading
			}
		}
		if start == 0 && end == len(lines) {
			return lines
		}
		if score += perTerm * bits.OnesCount32(mentions); score > bestScore {
			best, bestScore = lines[start:end], score
		}
	}
	return best
}
