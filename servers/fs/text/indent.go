package text

import (
	"cmp"
	"maps"
	"slices"
	"strings"
)

const tabWidth = 4

// An indentMap translates the model's indentation into the file's.
type indentMap struct {
	// levels pairs the two for each depth in the match, from the shallowest.
	levels []level
	// headless means that the match starts after its first line's indentation,
	// which therefore is not translated.
	headless bool
}

type level struct{ sent, file string }

// withIndents accepts a match only if its lines nest as the quotation's do.
// Otherwise they are other code, however alike their words.
func (q quotation) withIndents(m match, text string, lineStart int, atLineStart bool) (match, bool) {
	sent := strings.Split(q.text, "\n")
	if atLineStart {
		// Models often begin a quotation at its first word, and indent the rest in full.
		file := strings.Split(text[lineStart:m.end], "\n")
		rest, _ := pairIndents(sent[1:], file[1:])
		inFull := m.start > lineStart && len(rest) > 0 && !slices.ContainsFunc(rest, func(l level) bool { return width(l.sent) != width(l.file) })
		if levels, ok := pairIndents(sent, file); ok && !inFull {
			m.start, m.indents = lineStart, &indentMap{levels: levels}
			return m, true
		}
		if m.start == lineStart {
			return m, false
		}
	}
	levels, ok := pairIndents(sent[1:], strings.Split(text[m.start:m.end], "\n")[1:])
	m.indents = &indentMap{levels: levels, headless: true}
	return m, ok
}

func pairIndents(sent, file []string) (levels []level, ok bool) {
	for i, line := range sent {
		if !isBlank(line) {
			levels = append(levels, level{indentOf(line), indentOf(file[i])})
		}
	}
	slices.SortStableFunc(levels, func(a, b level) int { return width(a.sent) - width(b.sent) })
	for i := 1; i < len(levels); i++ {
		a, b := levels[i-1], levels[i]
		if cmp.Compare(width(a.sent), width(b.sent)) != cmp.Compare(width(a.file), width(b.file)) {
			return nil, false
		}
	}
	return slices.CompactFunc(levels, func(a, b level) bool { return width(a.sent) == width(b.sent) }), true
}

func isBlank(line string) bool { return strings.TrimSpace(line) == "" }

func indentOf(line string) string { return line[:len(line)-len(strings.TrimLeft(line, " \t\u00a0"))] }

func width(indent string) int {
	return len([]rune(indent)) + (tabWidth-1)*strings.Count(indent, "\t")
}

// translator returns the function that re-indents one of the model's lines.
// sent is all that the model wrote, and nearby is the file around the match.
func (m *indentMap) translator(sent, nearby string) func(line string) string {
	if m == nil || len(m.levels) == 0 {
		return func(line string) string { return line }
	}
	sentStep, fileStep := m.steps(sent, nearby)
	return func(line string) string {
		if isBlank(line) {
			return ""
		}
		indent := indentOf(line)
		base := m.levels[0]
		for _, l := range m.levels {
			// A level that only aligns, as in a block comment, is no base for other lines.
			if extra := width(indent) - width(l.sent); extra >= 0 && (extra%sentStep == 0 || (width(indent)-width(base.sent))%sentStep != 0) {
				base = l
			}
		}
		extra := width(indent) - width(base.sent)
		depth, alignment := extra/sentStep, max(0, extra%sentStep)
		translated := base.file
		for ; depth < 0; depth++ {
			translated = strings.TrimSuffix(translated, fileStep)
		}
		return translated + strings.Repeat(fileStep, depth) + strings.Repeat(" ", alignment) + line[len(indent):]
	}
}

// steps says how many of the model's columns make which step in the file.
func (m *indentMap) steps(sent, nearby string) (sentStep int, fileStep string) {
	matched := m.levels[len(m.levels)-1].file
	sentUnit, fileUnit := commonStep(sent), commonStep(nearby)
	if strings.HasPrefix(matched, "\t") {
		fileUnit = "\t"
	} else if matched != "" && fileUnit == "\t" {
		fileUnit = ""
	}
	for _, deeper := range m.levels[1:] { // the match itself shows how the two relate
		sentStep = width(deeper.sent) - width(m.levels[0].sent)
		switch fileWidth := width(deeper.file) - width(m.levels[0].file); {
		case sentStep == 1 && fileWidth == 1:
		case fileUnit == "\t" && fileWidth%tabWidth == 0:
			return max(1, sentStep/(fileWidth/tabWidth)), "\t"
		case fileUnit != "\t":
			divisor := gcd(sentStep, fileWidth)
			return sentStep / divisor, strings.Repeat(" ", fileWidth/divisor)
		}
	}
	switch {
	case fileUnit == "\t":
		return cmp.Or(width(sentUnit), tabWidth), fileUnit
	case sentUnit == "" || fileUnit == "":
		return 1, " "
	}
	return width(sentUnit), fileUnit
}

// commonStep returns the step by which text most often indents, or "". Odd
// steps align continuation lines, and are not counted.
func commonStep(text string) string {
	counts := map[string]int{}
	previous := ""
	for line := range strings.Lines(text) {
		if isBlank(line) {
			continue
		}
		indent := indentOf(line)
		if step, ok := strings.CutPrefix(indent, previous); ok && slices.Contains([]string{"\t", "  ", "   ", "    "}, step) {
			counts[step]++
		}
		previous = indent
	}
	best := ""
	for _, step := range slices.Sorted(maps.Keys(counts)) {
		if counts[step] > counts[best] {
			best = step
		}
	}
	return best
}

func gcd(a, b int) int {
	for b != 0 {
		a, b = b, a%b
	}
	return a
}
