package hooks

import (
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/bmatcuk/doublestar/v4"
	"github.com/dlclark/regexp2"

	"cinch/internal/xdg"
)

// A matcher is a list of names, or else a JavaScript expression. The zero value matches all.
type matcher struct {
	names   []string
	pattern *regexp2.Regexp
}

func newMatcher(source string, isAnchored bool) (m matcher, err error) {
	isSeparator := func(r rune) bool { return r == '|' || r == ',' || r == ' ' }
	isSpecial := func(r rune) bool {
		return !isSeparator(r) && r != '_' && r != '-' && !unicode.IsLetter(r) && !unicode.IsDigit(r)
	}
	if source = strings.TrimSpace(source); source == "*" || source == "**" {
		return m, nil
	}
	if !strings.ContainsFunc(source, isSpecial) {
		return matcher{names: strings.FieldsFunc(source, isSeparator)}, nil
	}
	if isAnchored {
		source = "^(?:" + source + ")$"
	}
	if m.pattern, err = regexp2.Compile(source, regexp2.ECMAScript); err != nil {
		return m, fmt.Errorf(`its "matcher" is not a regular expression: %w`, err)
	}
	m.pattern.MatchTimeout = 100 * time.Millisecond
	return m, nil
}

// matches tries an expression only on the names of the hook's own dialect, since
// one such as ^(?!Bash) would match some other name of any tool.
func (m matcher) matches(own, others []string) bool {
	if m.pattern != nil {
		return slices.ContainsFunc(own, func(name string) bool {
			isMatch, err := m.pattern.MatchString(name)
			return isMatch || err != nil
		})
	}
	return len(m.names) == 0 || slices.ContainsFunc(slices.Concat(own, others), func(name string) bool {
		return slices.ContainsFunc(m.names, func(wanted string) bool { return strings.EqualFold(wanted, name) })
	})
}

// applies reports whether the hook's matcher and condition let it see a part of an event.
func (h *hook) applies(e Event, p part) bool {
	switch e.Kind {
	case SessionStart, SessionEnd, PreCompact, Notification:
		return h.matcher.matches([]string{h.dialect.cause(e)}, []string{e.Cause, dialects().Claude.cause(e)})
	case SubagentStart, SubagentStop:
		return h.isAlsoStop || h.matcher.matches([]string{e.AgentName}, nil)
	case UserPromptSubmit, Stop, ErrorOccurred:
		return true
	}
	all := []string{e.Tool}
	for _, d := range []*dialect{dialects().VSCode, dialects().Copilot, dialects().Claude} {
		all = slices.Concat(all, []string{d.toolName(e, p.tool)}, d.Tools[p.tool].Aliases)
		if e.Tool == patchTool || e.Tool == multiReplaceTool {
			all = append(all, d.toolName(e, replaceTool))
		}
		if p.tool == patchTool { // whole, it may create files too
			all = append(all, d.toolName(e, createTool))
		}
	}
	own := []string{h.dialect.toolName(e, p.tool)}
	if e.Tool == patchTool && p.tool != replaceTool && h.dialect.Splits {
		own = append(own, h.dialect.toolName(e, replaceTool))
	}
	return h.matcher.matches(own, all) && h.condition.tool.matches(own, all) && h.condition.holds(h.ws.Dir, p.arguments)
}

// A condition is Claude's "if", such as Bash(git *) or Edit(src/**). The zero value always holds.
type condition struct {
	tool    matcher
	pattern string
}

func newCondition(source string) (c condition, err error) {
	tool, pattern, hasPattern := strings.Cut(strings.TrimSpace(source), "(")
	if pattern, isClosed := strings.CutSuffix(pattern, ")"); hasPattern == isClosed {
		c.pattern = pattern
		c.tool, err = newMatcher(strings.ReplaceAll(tool, "*", ".*"), true)
		return c, err
	}
	return c, errors.New(`its "if" must look like Tool or Tool(PATTERN)`)
}

func (c condition) holds(root string, arguments object) bool {
	command, path, url := text(arguments["command"]), text(arguments["filePath"]), text(arguments["url"])
	switch {
	case c.pattern == "" || c.pattern == "*":
		return true
	case path != "":
		glob := strings.TrimPrefix(c.pattern, "./")
		switch {
		case strings.HasPrefix(glob, "//"):
			glob = glob[1:]
		case strings.HasPrefix(glob, "~/"):
			glob = filepath.ToSlash(xdg.ExpandHome(glob))
		default:
			if !strings.Contains(c.pattern, "/") {
				glob = "**/" + glob
			}
			glob = strings.TrimPrefix(glob, "/")
			path, _ = filepath.Rel(root, path)
		}
		return doublestar.MatchUnvalidated(glob, filepath.ToSlash(path))
	case command != "":
		// The pattern may begin at any word, since the command may be one of several, or wrapped.
		pattern, isPrefix := strings.CutSuffix(strings.Replace(c.pattern, ":*", " *", 1), " *")
		end := `\s*($|[;&|)\n])`
		if isPrefix {
			end = `($|[\s;&|)])`
		}
		pattern = strings.NewReplacer(`\*`, ".*", " ", `\s+`).Replace(regexp.QuoteMeta(pattern))
		isMatch, err := regexp.MatchString("(?s)(^|[\\s;&|(`])"+pattern+end, command)
		return isMatch || err != nil
	case url != "":
		return strings.Contains(strings.ToLower(url), strings.ToLower(strings.TrimLeft(strings.TrimPrefix(c.pattern, "domain:"), "*")))
	}
	return arguments["agentName"] == nil || strings.EqualFold(text(arguments["agentName"]), c.pattern)
}
