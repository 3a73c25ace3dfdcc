package search

import (
	"strings"

	"cinch/internal/serverkit"
)

// A page is a result that ends at a number of results, or at the cap on bytes.
type page struct {
	limit, results int
	isFull         bool
	text           strings.Builder
}

// add reports whether there was room.
func (p *page) add(text string, isResult bool) bool {
	if p.isFull = p.isFull || isResult && p.results == p.limit || p.text.Len()+len(text) > serverkit.ResultBudget; p.isFull {
		return false
	}
	if p.text.WriteString(text); isResult {
		p.results++
	}
	return true
}

func (p *page) String() string { return strings.TrimRight(p.text.String(), "\n") }

// orRaiseLimit ends the advice on a full page, if a higher limit would help.
func (p *page) orRaiseLimit() string {
	if p.results == p.limit {
		return ", or raise maxResults"
	}
	return ""
}
