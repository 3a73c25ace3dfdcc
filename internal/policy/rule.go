package policy

import (
	"errors"
	"fmt"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"unicode"

	"github.com/bmatcuk/doublestar/v4"

	"cinch/internal/effect"
	"cinch/internal/xdg"
)

const toolKind = "tool"

var ruleKinds = []string{string(effect.Exec), string(effect.Read), string(effect.Write), string(effect.Network), toolKind}

// A Rule is one explicit allow, ask or deny. An allow rule matches exactly what
// it says. The others match generously, so that respelling does not evade them.
type Rule struct {
	Decision Decision
	// Source is the file or flag that gave the rule.
	Source string

	kind, pattern string
	words         []string
}

func (r Rule) String() string { return r.kind + ":" + r.pattern }

// ParseRules reads rules such as "exec:go test" and "read:docs/**".
func ParseRules(decision Decision, source string, texts []string) ([]Rule, error) {
	rules := make([]Rule, len(texts))
	for i, text := range texts {
		kind, pattern, _ := strings.Cut(text, ":")
		rule := &rules[i]
		*rule = Rule{Decision: decision, Source: source, kind: strings.ToLower(strings.TrimSpace(kind)), pattern: strings.TrimSpace(pattern)}
		if err := rule.compile(); err != nil {
			return nil, &RuleError{text, err}
		}
	}
	return rules, nil
}

// Anchored respells ask or deny rules that are written for one folder, so that they mean the same in any.
func Anchored(dir string, texts []string) (anchored []string) {
	for _, text := range texts {
		kind, glob, _ := strings.Cut(text, ":")
		kind, glob = strings.ToLower(strings.TrimSpace(kind)), strings.TrimSpace(glob)
		isPath := kind == string(effect.Read) || kind == string(effect.Write)
		if isPath && !matchesAnywhere(strings.TrimSuffix(glob, "/")) && !filepath.IsAbs(xdg.ExpandHome(glob)) {
			text = pathRule(effect.Kind(kind), filepath.ToSlash(dir)) + "/" + glob
		}
		anchored = append(anchored, text)
	}
	return anchored
}

// A RuleError says what is wrong with a rule.
type RuleError struct {
	Rule string
	Err  error
}

func (e *RuleError) Error() string { return fmt.Sprintf("the rule %q %v", e.Rule, e.Err) }

var ruleWord = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`"(?:[^"\\]|\\.)*"|'[^']*'|\S+`) })

func (r *Rule) compile() error {
	switch {
	case !slices.Contains(ruleKinds, r.kind) || r.pattern == "":
		return errors.New("is not one of exec:WORDS, read:GLOB, write:GLOB, network:HOST and tool:NAME")
	case strings.ContainsFunc(r.pattern, func(c rune) bool { return !unicode.IsPrint(c) && c != '\t' }):
		return errors.New("holds an invisible character, such as a no-break space")
	case r.kind == string(effect.Network) && strings.ContainsAny(r.pattern, "/@"):
		return errors.New("must name a host, without a scheme, user or path")
	case r.kind != string(effect.Exec):
		if !doublestar.ValidatePattern(r.pattern) {
			return errors.New("has an unclosed bracket or brace")
		}
		return nil
	case strings.HasSuffix(r.pattern, "*"):
		return errors.New("takes no *: it matches a command's leading words, whatever follows them")
	}
	for _, word := range ruleWord().FindAllString(r.pattern, -1) {
		if len(word) >= 2 && word[0] == '\'' && word[len(word)-1] == '\'' {
			word = word[1 : len(word)-1]
		} else if unquoted, err := strconv.Unquote(word); err == nil && word[0] == '"' {
			word = unquoted
		}
		r.words = append(r.words, word)
	}
	return nil
}

func (r Rule) tightens() bool { return r.Decision != Allow }

func (r Rule) matchesTool(name string) bool {
	return r.kind == toolKind && doublestar.MatchUnvalidated(strings.ToLower(r.pattern), strings.ToLower(name))
}

// matchesCommand reports whether the rule matches the command's known words,
// and otherwise whether its unknown words could make it match.
func (r Rule) matchesCommand(command effect.Command) (matches, might bool) {
	words := command.Words
	switch {
	case r.kind != string(effect.Exec):
		return false, false
	case !r.tightens():
		return len(words) >= len(r.words) && slices.Equal(words[:len(r.words)], r.words), false
	case len(words) == 0:
		return false, command.Partial
	case programName(words[0]) != programName(r.words[0]):
		return false, false
	}
	return holdsArguments(words[1:], r.words[1:], false), command.Partial && holdsArguments(words[1:], r.words[1:], true)
}

func programName(word string) string {
	return strings.TrimSuffix(strings.ToLower(path.Base(filepath.ToSlash(word))), ".exe")
}

// holdsArguments looks for a rule's arguments in a command's. Flags may stand
// anywhere, and the other words in order, with flags and their values between:
// "push --force" is in "-C app push origin --force". If open, more may follow.
func holdsArguments(args, wanted []string, open bool) bool {
	var rest []string
	for _, word := range wanted {
		if !isFlag(word) {
			rest = append(rest, word)
		} else if !open && !holdsFlag(args, word) {
			return false
		}
	}
	afterFlag := false
	for _, arg := range args {
		switch {
		case len(rest) == 0:
			return true
		case path.Clean(arg) == path.Clean(rest[0]):
			rest = rest[1:]
		case !isFlag(arg) && !afterFlag:
			return false
		}
		afterFlag = isFlag(arg)
	}
	return len(rest) == 0 || open
}

func isFlag(word string) bool { return len(word) > 1 && word[0] == '-' }

// holdsFlag also finds "-rf" in "-f -r" and "--force" in "--force=yes".
func holdsFlag(args []string, flag string) bool {
	var letters string
	for _, arg := range args {
		if arg == flag || strings.HasPrefix(arg, flag+"=") {
			return true
		}
		if isFlag(arg) && arg[1] != '-' {
			letters += arg[1:]
		}
	}
	return flag[1] != '-' && strings.Trim(flag[1:], letters) == ""
}

// commandRule proposes the rule that would allow a command and its like: the
// program with its subcommand, or else with all its arguments.
func commandRule(command effect.Command) string {
	words := command.Words
	isSubcommand := func(i int) bool {
		return i < len(words) && words[i] != "" && words[i][0] != '-' && strings.Trim(words[i], "abcdefghijklmnopqrstuvwxyz-") == ""
	}
	switch {
	case command.Mixed && !command.Partial:
	case command.Mixed:
		return ""
	case len(words) > 2 && (words[1] == "run" || words[1] == "exec" || words[1] == "-m") && !isFlag(words[2]):
		words = words[:3]
	case isSubcommand(1) && words[1] != "run" && words[1] != "exec":
		words = words[:2]
	case command.Partial || len(words) == 0:
		return ""
	}
	quoted := make([]string, len(words))
	for i, word := range words {
		if quoted[i] = strconv.Quote(word); word != "" && quoted[i] == `"`+word+`"` && !strings.ContainsAny(word, " '*") {
			quoted[i] = word
		}
	}
	return "exec:" + strings.Join(quoted, " ")
}

// pathRule proposes the rule that would allow one access to one file.
func pathRule(kind effect.Kind, name string) string {
	var escaped strings.Builder
	for _, r := range name {
		if !unicode.IsPrint(r) {
			escaped.WriteByte('?') // no rule may hold it
			continue
		}
		if strings.ContainsRune(`*?[]{}\`, r) {
			escaped.WriteByte('\\')
		}
		escaped.WriteRune(r)
	}
	return string(kind) + ":" + escaped.String()
}
