package policy

import (
	"cmp"
	"fmt"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/dlclark/regexp2"

	"cinch/internal/effect"
	"cinch/internal/workspace"
)

// The VS Code settings that cinch reads as rules.
const (
	TerminalSetting = "chat.tools.terminal.autoApprove"
	EditsSetting    = "chat.tools.edits.autoApprove"
	URLsSetting     = "chat.tools.urls.autoApprove"
)

// AutoApprove is what one settings file says in VS Code's terms. Among several
// files, as among rules, a question beats an approval.
type AutoApprove struct {
	Source          string
	Terminal, Edits []Approval
	URLs            []URLApproval
	// Disabled makes every command ask.
	Disabled bool
	// NoDefaults sets aside the built-in knowledge of commands.
	NoDefaults bool
}

// An Approval is one key of an autoApprove setting.
type Approval struct {
	Key string
	// Decision is Allow for true, Ask for false, and empty for null.
	Decision Decision
	// WholeLine matches the command line rather than each command in it.
	WholeLine bool
}

func (a Approval) verdict(setting, source, subject string) Verdict {
	return Verdict{Decision: a.Decision, Reason: subject + " matches " + setting, Rule: fmt.Sprintf("%q", a.Key), Source: source}
}

// editByVSCode applies each file's last matching glob.
func editByVSCode(files []AutoApprove, ws workspace.Workspace, paths []string) Verdict {
	var v Verdict
	for _, file := range files {
		var last Approval
		for _, entry := range file.Edits {
			targets := paths
			if entry.Decision == Allow {
				targets = paths[:1]
			}
			// VS Code's defaults open with this key, so it keeps that first place.
			isCatchAll := entry.Key == "**/*"
			if isCatchAll && (entry.Decision == Allow || last.Key != "") {
				continue
			}
			if entry.Decision != "" && slices.ContainsFunc(targets, compileGlob(ws, entry.Key, entry.Decision == Ask)) {
				last = entry
			}
		}
		if last.Decision.strictness() > v.Decision.strictness() {
			v = last.verdict(EditsSetting, file.Source, "writing "+ws.Name(paths[0]))
		}
	}
	return v
}

// A URLApproval is one key of [URLsSetting]. A decision is empty if the key leaves it open.
type URLApproval struct {
	Key               string
	Request, Response Decision
}

func urlByVSCode(files []AutoApprove, u *url.URL, e Endpoint) Verdict {
	var v Verdict
	for _, file := range files {
		if first := firstApproval(file.URLs, u, e); first.Decision.strictness() > v.Decision.strictness() {
			v = first.verdict(URLsSetting, file.Source, u.String())
		}
	}
	return v
}

// firstApproval takes the first word on the request, and the first on the
// response. VS Code asks about each; cinch asks once, unless both are approved.
func firstApproval(entries []URLApproval, u *url.URL, e Endpoint) Approval {
	var request, response Decision
	for _, entry := range entries {
		if entry.matches(u, e) {
			request, response = cmp.Or(request, entry.Request), cmp.Or(response, entry.Response)
		}
		switch {
		case request == Ask || response == Ask:
			return Approval{Key: entry.Key, Decision: Ask}
		case request == Allow && response == Allow:
			return Approval{Key: entry.Key, Decision: Allow}
		}
	}
	return Approval{}
}

// matches follows VS Code's URL globs. The scheme is optional, "*." also stands
// for no subdomain and ":*" for no port, a path covers all below it, and a query
// is ignored. Unlike there, a wildcard approves no host that is not public.
func (a URLApproval) matches(u *url.URL, e Endpoint) bool {
	asks := a.Request == Ask || a.Response == Ask
	glob, _, _ := strings.Cut(strings.ReplaceAll(a.Key, "#", "?"), "?")
	scheme, rest, hasScheme := strings.Cut(glob, "://")
	if !hasScheme || strings.ContainsAny(scheme, "./") {
		scheme, rest = u.Scheme, glob
	}
	authority, folder, _ := strings.Cut(rest, "/")
	host, port := splitHostGlob(authority)
	domain, anySubdomain := strings.CutPrefix(host, "*.")
	switch {
	case !matchesStars(strings.ToLower(scheme), "", u.Scheme),
		!matchesStars(host, "", e.Host) && (!anySubdomain || !matchesStars(domain, "", e.Host)),
		!asks && e.Zone() != Public && host != e.Host,
		port != "" && !matchesStars(port, "", e.Port),
		port == "" && e.Authority == e.String() && !strings.HasSuffix(host, "*"):
		return false
	}
	if decoded, err := url.PathUnescape(folder); err == nil {
		folder = decoded
	}
	folder = strings.TrimRight("/"+folder, "/")
	written := matchesStars(folder, "(/.*)?", strings.TrimRight(u.Path, "/"))
	resolved := matchesStars(folder, "(/.*)?", strings.TrimRight(path.Clean("/"+strings.ReplaceAll(u.Path, `\`, "/")), "/"))
	return written && resolved || asks && (written || resolved)
}

// matchesStars matches a glob whose * stands for any text, followed by the expression tail.
func matchesStars(glob, tail, text string) bool {
	matched, _ := regexp.MatchString("(?s)^"+strings.ReplaceAll(regexp.QuoteMeta(glob), `\*`, ".*")+tail+"$", text) // an invalid one matches nothing
	return matched
}

func commandByVSCode(files []AutoApprove, name, line string, command effect.Command) Verdict {
	var allowed, unset Verdict
	var keys []string
	defaults := true
	for _, file := range files {
		if file.Disabled {
			return Verdict{Decision: Ask, Reason: "chat.tools.terminal.enableAutoApprove is false", Source: file.Source}
		}
		if file.NoDefaults {
			defaults = false
			unset = Verdict{Decision: Ask, Reason: "chat.tools.terminal.ignoreDefaultAutoApproveRules is true", Source: file.Source}
		}
		for _, entry := range file.Terminal {
			keys = append(keys, entry.Key)
			if !entry.matches(line, command) {
				continue
			}
			switch v := entry.verdict(TerminalSetting, file.Source, name); entry.Decision {
			case Ask:
				return v
			case Allow:
				allowed = v
			default:
				unset, unset.Decision = v, Ask
			}
		}
	}
	switch {
	case allowed.Decision != "" && approvable(command) && (!defaults || !asksByDefault(keys, command)):
		return allowed
	case command.ReadOnly:
		return unset
	}
	return Verdict{}
}

// approvable leaves out what VS Code asks about whatever the setting.
func approvable(command effect.Command) bool {
	return len(command.Words) > 0 && !strings.Contains(command.Words[0], "=") &&
		!slices.Contains([]string{"export", "declare", "typeset", "local", "readonly"}, command.Words[0])
}

func asksByDefault(overridden []string, command effect.Command) bool {
	return slices.ContainsFunc(listLines("vscode-ask"), func(key string) bool {
		return !slices.Contains(overridden, key) && Approval{Key: key, Decision: Ask}.matches("", command)
	})
}

// matches tests the text as it was written. A key that asks is also tested on
// the unquoted words, which VS Code's own matching lets slip.
func (a Approval) matches(line string, command effect.Command) bool {
	texts := []string{command.Text}
	if a.WholeLine {
		texts = []string{strings.TrimSpace(line)}
	} else if a.Decision == Ask && len(command.Words) > 0 {
		texts = append(texts, strings.Join(append([]string{programName(command.Words[0])}, command.Words[1:]...), " "))
	}
	pattern := keyPattern(a.Key)
	return pattern != nil && slices.ContainsFunc(texts, func(text string) bool {
		matched, err := pattern.MatchString(text)
		return matched || err != nil && a.Decision == Ask // out of time
	})
}

var keyPatterns sync.Map

// keyPattern compiles a key: a JavaScript /expression/, or a prefix that ends
// at a word boundary. It is nil for an invalid one, which matches nothing.
func keyPattern(key string) *regexp2.Regexp {
	if pattern, ok := keyPatterns.Load(key); ok {
		return pattern.(*regexp2.Regexp)
	}
	expression, options := keyExpression(key)
	pattern, err := regexp2.Compile(expression, options)
	if err == nil {
		pattern.MatchTimeout = 100 * time.Millisecond
	}
	keyPatterns.Store(key, pattern)
	return pattern
}

func keyExpression(key string) (string, regexp2.RegexOptions) {
	options := regexp2.RegexOptions(regexp2.ECMAScript)
	if end := strings.LastIndexByte(key, '/'); strings.HasPrefix(key, "/") && end > 1 && strings.Trim(key[end+1:], "dgimsuvy") == "" {
		for flag, option := range map[string]regexp2.RegexOptions{"i": regexp2.IgnoreCase, "m": regexp2.Multiline, "s": regexp2.Singleline, "u": regexp2.Unicode} {
			if strings.Contains(key[end+1:], flag) {
				options |= option
			}
		}
		return key[1:end], options
	}
	if key == "" {
		return "(?!)", options
	}
	segments := strings.Split(strings.TrimPrefix(strings.ReplaceAll(key, `\`, "/"), "./"), "/")
	for i, segment := range segments {
		segments[i] = regexp2.Escape(segment)
	}
	expression := strings.Join(segments, `[/\\]`) + `(?:\b|(?=\s|$))`
	if strings.ContainsAny(key, `/\`) {
		expression = `(?:\.[/\\])?` + expression
	}
	return "^" + expression, options
}
