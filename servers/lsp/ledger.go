package lsp

import (
	"regexp"
	"strings"
	"sync"

	"cinch/servers/lsp/langserver"
)

// A ledger counts the errors that are known, by file and by a key that stays
// the same when they merely move.
type ledger map[string]map[string]int

var placeInMessage = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(:|\bline )\d+`) })

func (v *view) keyOf(p problem) string {
	line := strings.Join(strings.Fields(v.text(p.path).Line(p.Range.Start.Line)), "")
	return placeInMessage().ReplaceAllString(p.Message, "$1") + "\x00" + line
}

// tally leaves out warnings, and the files that the caller does not see.
func (v *view) tally(problems []problem) ledger {
	l := ledger{}
	for _, p := range problems {
		if p.isError() && v.sees(p.path) == content {
			l.add(p.path, v.keyOf(p))
		}
	}
	return l
}

func (l ledger) add(path, key string) int {
	if l[path] == nil {
		l[path] = map[string]int{}
	}
	l[path][key]++
	return l[path][key]
}

// forgetFixed drops what a check no longer finds, so that it is new if it comes back.
func (l ledger) forgetFixed(now ledger, wasChecked func(path string) bool) {
	for path, counts := range l {
		for key, count := range counts {
			if wasChecked(path) {
				counts[key] = min(count, now[path][key])
			}
		}
	}
}

// checkedBy returns a test of whether some findings speak for a file.
func checkedBy(p project, found langserver.Findings, isComplete bool) func(path string) bool {
	return func(path string) bool {
		_, isCurrent := found.Current[path]
		return isCurrent || isComplete && p.Diagnostics == langserver.Project
	}
}
