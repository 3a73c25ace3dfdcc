package lsp

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	"cinch/internal/cli"
	"cinch/internal/workspace"
	"cinch/servers/lsp/langserver"
)

const maxMessageBytes = 600

// A problem is an error or a warning in a file.
type problem struct {
	path string
	langserver.Diagnostic
}

// problemsOf drops hints, and orders the rest: errors first, then by place.
func problemsOf(diagnostics map[string][]langserver.Diagnostic) (problems []problem) {
	for path, list := range diagnostics {
		for _, d := range list {
			if d.Severity = cmp.Or(d.Severity, langserver.Error); d.Severity <= langserver.Warning {
				problems = append(problems, problem{path, d})
			}
		}
	}
	slices.SortFunc(problems, problem.compare)
	return slices.CompactFunc(problems, func(a, b problem) bool { return a.compare(b) == 0 })
}

func (p problem) compare(other problem) int {
	return cmp.Or(p.Severity-other.Severity, strings.Compare(p.path, other.path),
		p.Range.Start.Compare(other.Range.Start), strings.Compare(p.Message, other.Message))
}

func (p problem) isError() bool { return p.Severity == langserver.Error }

// describe writes a problem as compilers do. Its column counts characters.
func (v *view) describe(p problem) string {
	message := cli.OneLine(strings.ReplaceAll(p.Message, v.ws.Dir+string(filepath.Separator), ""), maxMessageBytes)
	for _, related := range p.RelatedInformation {
		// Such as an error in an included file, whose message quotes that file.
		if path := related.Location.Path; path != "" && v.sees(path) == nothing && (v.guard.Hides(path) || v.guard.Hides(workspace.Real(path))) {
			message = "(the message is left out, as it is about a file that may not be read unasked)"
		}
	}
	if code := p.Label(); code != "" {
		message += " (" + cli.OneLine(code, 60) + ")"
	}
	severity, start := "warning", p.Range.Start
	if p.isError() {
		severity = "error"
	}
	return fmt.Sprintf("%s:%d:%d: %s: %s", v.name(p.path), start.Line+1, utf8.RuneCountInString(v.text(p.path).Before(start))+1, severity, message)
}

// describeAll lists the first problems, within limits, and counts the rest.
func (v *view) describeAll(problems []problem, limit, room int, advice string) []string {
	var lines []string
	for _, p := range problems[:min(len(problems), limit)] {
		lines = append(lines, v.describe(p))
	}
	if lines = fit(lines, room); len(lines) < len(problems) {
		lines = append(lines, remark("Not shown: %s. %s", v.count(problems[len(lines):]), advice))
	}
	return lines
}

// count says how many problems there are, and where.
func (v *view) count(problems []problem) string {
	var paths, counts []string
	errors := 0
	for _, p := range problems {
		if paths = append(paths, p.path); p.isError() {
			errors++
		}
	}
	if errors > 0 {
		counts = append(counts, cli.Count(errors, "error"))
	}
	if errors < len(problems) {
		counts = append(counts, cli.Count(len(problems)-errors, "warning"))
	}
	slices.Sort(paths)
	return strings.Join(counts, " and ") + " in " + v.names(slices.Compact(paths))
}
