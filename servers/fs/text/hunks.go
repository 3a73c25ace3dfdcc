package text

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// A Hunk is a change of whole lines, as a patch gives it.
type Hunk struct {
	// Anchors are lines that stand above the change, such as a class and its method.
	Anchors []string
	// Old and New are lines that each end in LF.
	Old, New string
	// AtEnd means that Old ends the file.
	AtEnd bool
	// Unprefixed is the hunk as it reads if the space that starts a context line
	// is that line's own. It is nil if no context line starts with two.
	Unprefixed *Hunk
}

// ApplyHunks locates every hunk in the unchanged text, and then applies them all.
func ApplyHunks(text string, hunks []Hunk) (Outcome, error) {
	if text != "" && !strings.HasSuffix(text, "\n") {
		return onCompleteLines(text, func(text string) (Outcome, error) { return ApplyHunks(text, hunks) })
	}
	var outcome Outcome
	var splices []splice
	doc, from, afterContext := newDocument(text), 0, false
	for i, hunk := range hunks {
		m, err := hunk.locate(doc, from, splices)
		if hunk.Old == "" && len(hunk.Anchors) == 0 && afterContext { // the hunk before only said where
			m, err = match{start: from, end: from, lineEnd: lastLineEnd(text[:from])}, nil
		}
		if other := hunk.Unprefixed; other != nil && (errors.Is(err, ErrMissing) || m.indentation) {
			if exact, otherErr := other.locate(doc, from, splices); otherErr == nil && !exact.indentation && (err != nil || exact.start == m.start) {
				hunk, m, err = *other, exact, nil
			}
		}
		if err != nil {
			return outcome, fmt.Errorf("hunk %d: %w", i+1, err)
		}
		// The next hunk may share this one's closing context.
		if from, afterContext = m.end, hunk.Old == hunk.New; !afterContext {
			s := newRewrite(hunk.Old, hunk.New).at(text, m)
			splices, from = append(splices, s), s.end
		}
		outcome.Tolerated = cmp.Or(m.String(), outcome.Tolerated)
	}
	if sortSplices(splices) {
		return outcome, errors.New("two hunks change the same lines; merge them")
	}
	outcome.Text, outcome.Places = applySplices(text, splices), len(splices)
	return outcome, nil
}

// locate looks after the previous hunk, and failing that in the whole file.
func (h Hunk) locate(doc *document, from int, done []splice) (match, error) {
	matches, err := h.candidates(doc, from)
	if err == nil && from > 0 && (len(matches) == 0 || matches[0].indentation) {
		// A closer match further up casts doubt on a loose one ahead.
		anywhere, _ := h.candidates(doc, 0)
		anywhere = slices.DeleteFunc(anywhere, func(m match) bool {
			return slices.ContainsFunc(done, func(s splice) bool { return s.start < m.end && m.start < s.end })
		})
		if len(anywhere) > 0 && (len(matches) == 0 || !anywhere[0].indentation) {
			matches = append(anywhere, matches...)
		}
	}
	switch {
	case err != nil:
		return match{}, err
	case len(matches) > 1:
		return match{}, ambiguous(matches)
	case len(matches) == 1:
		return matches[0], nil
	case h.Old == "" && len(h.Anchors) == 0:
		return match{}, errors.New("it only adds lines, and does not say where. Give a line of context, or end it with *** End of File")
	case h.Old == "":
		return match{}, missing(doc.text, strings.Join(h.Anchors, "\n"))
	}
	if elsewhere, _ := h.between(doc, 0, len(doc.text)); len(elsewhere) > 0 {
		return match{}, fmt.Errorf("its lines stand at line %d, which is not under its @@ line or which another hunk changes", elsewhere[0].line)
	}
	return match{}, missing(doc.text, h.Old)
}

func (h Hunk) candidates(doc *document, from int) (matches []match, err error) {
	if h.Old == "" && (h.AtEnd || doc.text == "") {
		return []match{{start: len(doc.text), end: len(doc.text), lineEnd: lastLineEnd(doc.text)}}, nil
	}
	anchors, err := h.findAnchors(doc, from)
	switch {
	case err != nil:
		return nil, err
	case h.Old == "":
		for _, anchor := range anchors {
			matches = append(matches, match{start: anchor.end, end: anchor.end, line: anchor.line, lineEnd: anchor.lineEnd})
		}
		return matches, nil
	case anchors == nil && len(h.Anchors) > 0: // what it was meant to narrow is unknown
		return h.between(doc, 0, len(doc.text))
	case anchors == nil:
		return h.between(doc, from, len(doc.text))
	}
	return h.belowAnchors(doc, anchors, from)
}

// belowAnchors looks in each block that an anchor opens. Below an anchor that
// opens none, such as a heading, the nearest match is meant.
func (h Hunk) belowAnchors(doc *document, anchors []match, from int) (matches []match, err error) {
	for _, anchor := range anchors {
		start, end := max(from, anchor.start), blockEnd(doc.text, anchor) // a model may repeat the anchor as context
		var found []match
		if end > anchor.end {
			found, err = h.between(doc, start, end)
		} else {
			found, err = h.nearest(doc, start)
		}
		if matches = append(matches, found...); err != nil || len(matches) > maxListed {
			return matches, err
		}
	}
	// Models also name a block that is merely above the change. Then context must tell the place.
	if matches == nil && from <= anchors[0].start && strings.Contains(strings.TrimSpace(h.Old), "\n") {
		return h.between(doc, anchors[0].start, len(doc.text))
	}
	return slices.CompactFunc(matches, func(a, b match) bool { return a.start == b.start }), nil
}

// between returns the matches that start in a range.
func (h Hunk) between(doc *document, start, end int) ([]match, error) {
	matches, err := doc.find(ladder, quotation{h.Old, true}, maxListed+1, func(m match) bool {
		return m.start >= start && m.start < end && (!h.AtEnd || m.end == len(doc.text))
	})
	if err == nil && matches == nil && h.AtEnd {
		h.AtEnd = false
		return h.between(doc, start, end)
	}
	return matches, err
}

// nearest does not let an exact match far away beat a loose one close by.
func (h Hunk) nearest(doc *document, start int) (first []match, err error) {
	for i := range ladder {
		matches, err := doc.find(ladder[i:i+1], quotation{h.Old, true}, 1, func(m match) bool { return m.start >= start })
		if err != nil {
			return nil, err
		}
		if matches != nil && (first == nil || matches[0].start < first[0].start) {
			first = matches
		}
	}
	return first, nil
}

// blockEnd returns the end of the lines that are indented below an anchor, with
// the brackets around them.
func blockEnd(text string, anchor match) int {
	depth, end := width(indentOf(text[anchor.start:anchor.end])), anchor.end
	for at := anchor.end; at < len(text); {
		line := lineAt(text, at)
		body := strings.TrimSpace(line)
		if at += len(line); body == "" {
			continue
		}
		if indent := width(indentOf(line)); indent < depth || indent == depth && !strings.ContainsAny(body[:1], "{})]") {
			break
		}
		end = at
	}
	return end
}

// findAnchors returns the lines that the last anchor can mean: those still
// ahead, and the one whose block the previous hunk was in.
func (h Hunk) findAnchors(doc *document, from int) (found []match, err error) {
	for _, anchor := range h.Anchors {
		lines, err := anchorLines(doc, strings.TrimSpace(anchor))
		if err != nil {
			return nil, err
		}
		if found != nil {
			lines = firstAfterEach(found, lines)
		}
		if len(lines) > 0 {
			found = lines
		}
	}
	ahead := slices.DeleteFunc(slices.Clone(found), func(m match) bool { return m.start < from && blockEnd(doc.text, m) <= from })
	if len(ahead) > 0 {
		return ahead, nil
	}
	return found[max(0, len(found)-1):], nil
}

// anchorLines finds the lines that are the anchor, or else those that hold it.
func anchorLines(doc *document, anchor string) ([]match, error) {
	text := doc.text
	matches, err := doc.find(ladder, quotation{text: anchor}, MaxMatches, func(m match) bool { return !insideWord(text, m.start) && !insideWord(text, m.end) })
	var whole, holding []match
	for _, m := range matches {
		if len(holding) > 0 && holding[len(holding)-1].line == m.line {
			continue
		}
		quoted := strings.TrimSpace(text[m.start:m.end])
		m.start = strings.LastIndexByte(text[:m.start], '\n') + 1
		m.end = m.start + len(lineAt(text, m.start))
		if holding = append(holding, m); strings.TrimSpace(text[m.start:m.end]) == quoted {
			whole = append(whole, m)
		}
	}
	if len(whole) > 0 {
		return whole, err
	}
	return holding, err
}

func firstAfterEach(anchors, matches []match) (firsts []match) {
	for _, anchor := range anchors {
		for len(matches) > 0 && matches[0].start < anchor.start {
			matches = matches[1:]
		}
		if len(matches) > 0 && (len(firsts) == 0 || firsts[len(firsts)-1].start != matches[0].start) {
			firsts = append(firsts, matches[0])
		}
	}
	return firsts
}
