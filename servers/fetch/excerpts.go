package fetch

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
	"unicode"

	"github.com/blevesearch/snowballstem"
	"github.com/blevesearch/snowballstem/english"

	"cinch/internal/cli"
)

const (
	// A part ends at a heading, at a paragraph's end after partBytes, or else at maxPartBytes.
	partBytes       = 1200
	maxPartBytes    = 4000
	maxHeadingBytes = 200
	maxTerms        = 32
	// maxParts is about how many parts headings can make; beyond that, short sections share one.
	maxParts = 50_000
	// weakShare is the share of the best score under which a part is left out.
	weakShare = 0.4
	// labelBytes is room for the line that gives a part's offset.
	labelBytes = 24
)

// A part is a stretch of a text, under its headings.
type part struct {
	start, end int
	// above holds the headings of the sections that it lies in, and own the one that it opens with.
	above []string
	own   string
	score float64
}

// excerpts returns the parts that match a query best, in their order and within room bytes.
func excerpts(text, query string, room int) (shown string, count, matching int) {
	parts := split(text, min(maxPartBytes, room/2))
	score(text, parts, termsOf(query))
	parts = slices.DeleteFunc(parts, func(p part) bool { return p.score == 0 })
	slices.SortStableFunc(parts, func(a, b part) int { return cmp.Compare(b.score, a.score) })
	var best []part
	for _, p := range parts {
		if size := labelBytes + len(strings.Join(p.above, "\n")) + p.end - p.start; size <= room && p.score >= weakShare*parts[0].score {
			best, room = append(best, p), room-size
		}
	}
	slices.SortFunc(best, func(a, b part) int { return cmp.Compare(a.start, b.start) })
	var out strings.Builder
	var last part
	for i, p := range best {
		if i == 0 || p.start != last.end {
			if !strings.HasSuffix("\n"+out.String()[max(0, out.Len()-1):], "\n") {
				out.WriteByte('\n')
			}
			fmt.Fprintf(&out, "[offset=%d]\n", p.start)
			for depth, heading := range p.above {
				if depth >= len(last.above) || last.above[depth] != heading {
					out.WriteString(heading + "\n")
				}
			}
		}
		out.WriteString(text[p.start:p.end])
		last = p
	}
	return out.String(), len(best), len(parts)
}

// split cuts a text into parts of at most limit bytes. It knows Markdown's headings and code fences.
func split(text string, limit int) (parts []part) {
	var current part
	var trail []string
	var fence string
	finish := func() {
		if current.end > current.start {
			parts = append(parts, current)
		}
		current = part{start: current.end, end: current.end, above: trail}
	}
	for line := range strings.Lines(text) {
		trimmed := strings.TrimSpace(line)
		if level := headingLevel(line); fence == "" && level > 0 {
			for len(trail) > 0 && headingLevel(trail[len(trail)-1]) >= level {
				trail = trail[:len(trail)-1]
			}
			if current.end-current.start >= len(text)/maxParts {
				finish()
			}
			current.own = cli.OneLine(line, maxHeadingBytes)
			trail = append(slices.Clip(trail), current.own)
		} else if ticks := trimmed[:len(trimmed)-len(strings.TrimLeft(trimmed, "`"))]; fence == "" && len(ticks) >= 3 && !strings.Contains(trimmed[len(ticks):], "`") {
			fence = ticks
		} else if ticks == trimmed && len(ticks) >= len(fence) {
			fence = ""
		}
		for line != "" {
			piece := cutAtBreak(line, limit)
			if current.end-current.start+len(piece) > limit {
				finish()
			}
			current.end, line = current.end+len(piece), line[len(piece):]
		}
		if trimmed == "" && fence == "" && current.end-current.start >= partBytes {
			finish()
		}
	}
	finish()
	return parts
}

func headingLevel(line string) int {
	rest := strings.TrimLeft(line, "#")
	if level := len(line) - len(rest); level <= 6 && len(rest) > 1 && rest[0] == ' ' && strings.TrimSpace(rest) != "" {
		return level
	}
	return 0
}

// termsOf returns what to look for: each word of a query as it is, and its stem.
// Scripts without spaces give pairs of characters.
func termsOf(query string) (terms []string) {
	add := func(term string) {
		if term != "" && len(terms) < maxTerms && !slices.Contains(terms, term) {
			terms = append(terms, term)
		}
	}
	for field := range strings.FieldsSeq(strings.ToLower(cli.Prefix(query, 1000))) {
		add(strings.TrimFunc(field, separates))
		for word := range strings.FieldsFuncSeq(field, separates) {
			if runes := []rune(word); slices.ContainsFunc(runes, isUnspaced) {
				for i := 1; i < len(runes); i++ {
					add(string(runes[i-1 : i+1]))
				}
				continue
			}
			stemmer := snowballstem.NewEnv(word)
			english.Stem(stemmer)
			stem := stemmer.Current()
			for !strings.HasPrefix(word, stem) { // "copy" gives "copi"
				stem = stem[:len(stem)-1]
			}
			add(stem)
		}
	}
	return terms
}

func separates(r rune) bool { return !unicode.In(r, unicode.Letter, unicode.Digit, unicode.Mark) }

func isUnspaced(r rune) bool {
	return unicode.In(r, unicode.Han, unicode.Hiragana, unicode.Katakana, unicode.Thai)
}

// score is BM25, with more for a term in a heading.
func score(text string, parts []part, terms []string) {
	bodies, headings := make([]string, len(parts)), make([]string, len(parts))
	for i, p := range parts {
		bodies[i] = withoutTargets(strings.ToLower(text[p.start:p.end]))
		if headings[i] = p.own; p.own == "" && len(p.above) > 0 {
			headings[i] = p.above[len(p.above)-1]
		}
		headings[i] = withoutTargets(strings.ToLower(headings[i]))
	}
	weights := make([]float64, len(parts))
	for _, term := range terms {
		holders := 0.0
		for i, body := range bodies {
			count := float64(occurrences(body, term))
			weights[i] = 2.2 * count / (count + 0.6 + 0.6*float64(len(body))/partBytes)
			if occurrences(headings[i], term) > 0 {
				weights[i] += 1.5
			}
			holders += min(1, math.Ceil(weights[i]))
		}
		rarity := math.Log(1 + (float64(len(parts))-holders+0.5)/(holders+0.5))
		for i, weight := range weights {
			parts[i].score += rarity * weight
		}
	}
}

// withoutTargets drops the URLs of links, which repeat a page's own name throughout.
func withoutTargets(text string) string {
	pieces := strings.Split(text, "](http")
	for i := 1; i < len(pieces); i++ {
		_, pieces[i], _ = strings.Cut(pieces[i], ")")
	}
	return strings.Join(pieces, " ")
}

// occurrences counts a short term only where a word starts, and a longer one inside names too.
func occurrences(text, term string) (count int) {
	if len(term) > 4 {
		return strings.Count(text, term)
	}
	for from := 0; ; {
		at := strings.Index(text[from:], term)
		if at < 0 {
			return count
		}
		if at += from; at == 0 || text[at-1] < 'a' || text[at-1] > 'z' {
			count++
		}
		from = at + len(term)
	}
}
