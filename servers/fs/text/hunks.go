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
}

// ApplyHunks locates every hunk in the unchanged text, and then applies them all.
func ApplyHunks(text string, hunks []Hunk) (Outcome, error) {
	if text != "" && !strings.HasSuffix(text, "\n") {
		return onCompleteLines(text, "", func(text string) (Outcome, error) { return ApplyHunks(text, hunks) })
	}
	outcome := Outcome{Places: len(hunks)}
	var splices []splice
	from := 0
	for i, hunk := range hunks {
		m, err := hunk.locate(text, from)
		if err != nil {
			return outcome, fmt.Errorf("hunk %d: %w", i+1, err)
		}
		if s := newRewrite(hunk.Old, hunk.New).at(text, m); s.start < s.end || s.text != "" {
			splices = append(splices, s)
		}
		from, outcome.Tolerated = m.end, cmp.Or(m.String(), outcome.Tolerated)
	}
	if sortSplices(splices) {
		return outcome, errors.New("two hunks change the same lines; merge them")
	}
	outcome.Text = applySplices(text, splices)
	return outcome, nil
}

// locate looks after the previous hunk, and failing that in the whole file.
// Below an anchor the first match is meant; without one there must be only one.
func (h Hunk) locate(text string, from int) (match, error) {
	matches, err := h.candidates(text, from)
	if err == nil && len(matches) == 0 && from > 0 {
		matches, err = h.candidates(text, 0)
	}
	switch {
	case err != nil:
		return match{}, err
	case len(matches) > 1:
		return match{}, ambiguous(matches)
	case len(matches) == 1:
		return matches[0], nil
	}
	return match{}, missing(text, cmp.Or(h.Old, strings.Join(h.Anchors, "\n")))
}

func (h Hunk) candidates(text string, from int) ([]match, error) {
	anchors, err := h.findAnchors(text, from)
	if err != nil {
		return nil, err
	}
	if h.Old == "" {
		return h.insertionPoints(text, anchors), nil
	}
	if len(anchors) > 0 {
		from = anchors[0].start // a model may repeat the anchor as context
	}
	q := quotation{h.Old, true}
	matches, err := q.find(text, func(m match) bool { return m.start >= from && (!h.AtEnd || m.end == len(text)) })
	if err == nil && len(matches) == 0 && h.AtEnd {
		h.AtEnd = false
		return h.candidates(text, from)
	}
	if len(anchors) == 0 {
		return matches, err
	}
	return firstAfterEach(anchors, matches), err
}

func (h Hunk) insertionPoints(text string, anchors []match) []match {
	if len(h.Anchors) == 0 || h.AtEnd {
		return []match{{start: len(text), end: len(text), lineEnd: lastLineEnd(text)}}
	}
	for i, anchor := range anchors {
		anchors[i] = match{start: anchor.end, end: anchor.end, line: anchor.line, lineEnd: anchor.lineEnd}
	}
	return anchors
}

// findAnchors returns the lines that the last anchor can mean. An anchor that
// is not in the file narrows nothing.
func (h Hunk) findAnchors(text string, from int) (found []match, err error) {
	for _, anchor := range h.Anchors {
		lines, err := anchorLines(text, strings.TrimSpace(anchor))
		if err != nil {
			return nil, err
		}
		if found != nil {
			lines = firstAfterEach(found, lines)
		} else if ahead := slices.IndexFunc(lines, func(m match) bool { return m.start >= from }); ahead >= 0 {
			lines = lines[ahead:]
		}
		if len(lines) > 0 {
			found = lines
		}
	}
	return found, nil
}

// anchorLines finds the lines that are the anchor, or else those that hold it.
func anchorLines(text, anchor string) ([]match, error) {
	matches, err := quotation{text: anchor}.find(text, func(m match) bool { return !insideWord(text, m.start) && !insideWord(text, m.end) })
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
