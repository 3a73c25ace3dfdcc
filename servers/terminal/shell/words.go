package shell

import (
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"

	"cinch/internal/effect"
	"cinch/internal/git"
	"cinch/internal/workspace"
)

const (
	maxFields = 20_000
	// processFile stands for the pipe that <(command) expands to.
	processFile = "/dev/fd/63"
)

// A field is one argument after expansion.
type field struct {
	text  string
	known bool
	// single means that an unknown field is at least exactly one argument.
	single bool
	// source is how an unknown field is written.
	source string
	// globbed marks one of a pattern's matches, whose order depends on the locale.
	globbed bool
}

// knownPrefix returns the fields up to the first that is not known.
func knownPrefix(fields []field) (texts []string, complete bool) {
	for _, f := range fields {
		if !f.known {
			return texts, false
		}
		texts = append(texts, f.text)
	}
	return texts, true
}

func (a *analyzer) expandAll(w *world, words []*syntax.Word) (fields []field) {
	for _, word := range words {
		fields = append(fields, a.expand(w, word)...)
	}
	return fields
}

// expand returns the arguments that a word becomes, and walks the commands in it.
func (a *analyzer) expand(w *world, word *syntax.Word) []field {
	if text := word.Lit(); text != "" && !strings.ContainsAny(text, `*?[{~\`) {
		return []field{{text: text, known: true}}
	}
	if !a.inspect(w, word) {
		single := !slices.ContainsFunc(word.Parts, func(part syntax.WordPart) bool {
			_, isQuoted := part.(*syntax.DblQuoted)
			return !isQuoted
		})
		a.splitsUnknown = a.splitsUnknown || !single
		return []field{{single: single, source: a.text(word)}}
	}
	config, globs := a.expansion(w), false
	config.ReadDir2 = func(string) ([]fs.DirEntry, error) {
		globs = true
		return nil, nil
	}
	texts, ok := fieldsOf(config, word)
	if globs {
		a.Globs = true
		ok = ok && a.mayGlob(w, texts)
		descends := slices.ContainsFunc(texts, func(pattern string) bool { return strings.ContainsAny(path.Dir(path.Clean(pattern)), "*?[") })
		dotted := slices.ContainsFunc(texts, func(pattern string) bool { return strings.Contains("/"+strings.ReplaceAll(pattern, "./", "/"), "/.") })
		config.ReadDir2 = func(dir string) ([]fs.DirEntry, error) {
			entries, err := a.listFolder(dir, descends)
			// The library lets ? and [...] match a leading dot, which bash does not.
			return slices.DeleteFunc(entries, func(entry fs.DirEntry) bool { return !dotted && entry.Name()[0] == '.' }), err
		}
		if ok && (workspace.IsFolder(w.dir) || slices.ContainsFunc(texts, filepath.IsAbs)) { // in a missing folder, nothing matches
			texts, ok = fieldsOf(config, word)
		}
	}
	// Bash drops an empty word that braces yield, and the library does not.
	if a.steps += len(texts) / 10; !ok || len(texts) > 1 && slices.Contains(texts, "") {
		a.doubt(a.text(word), "cannot be expanded in advance")
		return []field{{}}
	}
	fields := make([]field, len(texts))
	for i, text := range texts {
		fields[i] = field{text: text, known: true, globbed: globs && len(texts) > 1}
	}
	return fields
}

func fieldsOf(config *expand.Config, word *syntax.Word) (texts []string, ok bool) {
	for text, err := range expand.FieldsSeq(config, word) {
		if err != nil || len(texts) == maxFields {
			return nil, false
		}
		texts = append(texts, text)
	}
	return texts, true
}

// value expands a word that is neither split nor globbed. It is nil if unknown.
func (a *analyzer) value(w *world, word *syntax.Word) *string {
	a.hasWildText = a.hasWildText || hasWildcard(a.text(word))
	// Outside quotes, the library keeps backslashes here, and bash has more places for ~.
	if !a.inspect(w, word) || slices.ContainsFunc(word.Parts, func(part syntax.WordPart) bool {
		literal, ok := part.(*syntax.Lit)
		return ok && strings.ContainsAny(literal.Value, `\~`)
	}) {
		return nil
	}
	text, err := expand.Literal(a.expansion(w), word)
	if err != nil || len(text) > MaxScriptBytes/16 {
		return nil
	}
	return &text
}

// expansion configures the library for words that inspect has accepted.
func (a *analyzer) expansion(w *world) *expand.Config {
	return &expand.Config{
		Env: variables{a, w},
		CmdSubst: func(out io.Writer, part *syntax.CmdSubst) error {
			_, err := io.WriteString(out, a.knownOutput(w, part))
			return err
		},
		ProcSubst: func(*syntax.ProcSubst) (string, error) { return processFile, nil },
	}
}

// mayGlob checks patterns before they are expanded: nothing outside the
// workspace is listed in order to plan.
func (a *analyzer) mayGlob(w *world, patterns []string) bool {
	for _, pattern := range patterns {
		meta := strings.IndexAny(pattern, "*?[")
		if meta < 0 {
			continue
		}
		base := pattern[:strings.LastIndexByte(pattern[:meta], '/')+1]
		start, _ := a.reach(w, base+".")
		if !a.Workspace.Contains(start.Real) {
			a.statePath(start)
			return false
		}
		for part := range strings.SplitSeq(pattern[len(base):], "/") {
			// Before version 5.2, bash lets a pattern match "..".
			reachesUp, _ := path.Match(strings.ReplaceAll(part, "[!", "[^"), "..")
			if reachesUp && part[0] == '.' || strings.Contains(part, "[[") || strings.Contains(part, "[=") || strings.Contains(part, "[:") {
				return false
			}
		}
	}
	return true
}

// listFolder serves the expansion of a glob. Unless the glob descends into what
// it matches, the library asks only to learn whether a link leads to a folder.
func (a *analyzer) listFolder(dir string, descends bool) ([]fs.DirEntry, error) {
	real := workspace.Real(dir)
	onTheWayIn := slices.ContainsFunc(a.Workspace.Roots, func(root string) bool { return workspace.Within(filepath.Clean(dir), root) })
	if !a.Workspace.Contains(real) && !onTheWayIn && workspace.IsFolder(real) {
		if descends {
			a.state(effect.Effect{Kind: effect.Read, Path: real})
		}
		return nil, nil
	}
	if a.steps++; a.steps > maxSteps || !workspace.IsFolder(real) { // opening a pipe would block
		return nil, fs.ErrNotExist
	}
	return os.ReadDir(real)
}

// inspect walks the commands inside a word, and reports whether the word's
// value can be known.
func (a *analyzer) inspect(w *world, word *syntax.Word) (known bool) {
	if word == nil {
		return true
	}
	// A pattern that is written anywhere in an unknown word escapes mayGlob.
	defer func() { a.hasWildText = a.hasWildText || !known && hasWildcard(a.text(word)) }()
	known = a.inspectParts(w, word.Parts)
	var unquoted strings.Builder
	expands := false
	for _, part := range word.Parts {
		switch part := part.(type) {
		case *syntax.Lit:
			unquoted.WriteString(part.Value)
		case *syntax.ParamExp:
			expands = expands || part.Short
		}
	}
	text := unquoted.String()
	hasBraces := strings.Contains(text, "{") && (strings.Contains(text, ",") || strings.Contains(text, ".."))
	if hasBraces && (expands || strings.ContainsAny(strings.ReplaceAll(text, `\*`, ""), `$~\`) || hasLetterRange(text)) {
		// Bash expands braces first, and so can put together a name that is not written.
		a.doubt(a.text(word), "mixes braces with other expansions")
		return false
	}
	if strings.Contains(text, "$") && len(word.Parts) > 1 { // a stray $ changes how bash splits the word
		return false
	}
	if _, value, ok := strings.Cut(text, "="); ok && (strings.HasPrefix(value, "~") || strings.Contains(value, ":~")) {
		return false // bash expands these as in an assignment
	}
	first, _ := word.Parts[0].(*syntax.Lit)
	if first != nil && strings.HasPrefix(first.Value, "~") && !strings.HasPrefix(first.Value, "~/") && word.Lit() != "~" {
		return false
	}
	return known
}

// hasWildcard passes over the exit status, unless quoting could make text of it.
func hasWildcard(source string) bool {
	if !strings.ContainsAny(source, `\'`) {
		source = strings.ReplaceAll(source, "$?", "")
	}
	return strings.ContainsAny(source, "*?[")
}

func hasLetterRange(text string) bool {
	for _, group := range strings.Split(text, "{")[1:] {
		if group, _, _ = strings.Cut(group, "}"); strings.Contains(group, "..") && !strings.Contains(group, ",") && strings.Trim(group, "0123456789.") != "" {
			return true
		}
	}
	return false
}

func (a *analyzer) inspectParts(w *world, parts []syntax.WordPart) (known bool) {
	known = true
	for _, part := range parts {
		known = a.inspectPart(w, part) && known
	}
	return known
}

func (a *analyzer) inspectPart(w *world, part syntax.WordPart) (known bool) {
	switch part := part.(type) {
	case *syntax.Lit:
		return true
	case *syntax.SglQuoted:
		return !part.Dollar || !strings.Contains(commonEscapes.Replace(part.Value), `\`)
	case *syntax.DblQuoted:
		return a.inspectParts(w, part.Parts) && !part.Dollar
	case *syntax.ParamExp:
		return a.inspectParameter(w, part)
	case *syntax.CmdSubst:
		if part.TempFile || part.ReplyVar || part.Backquotes && strings.Contains(a.text(part), `\`) {
			a.unknown(a.text(part), "is a substitution that cannot be followed")
		}
		defer func(outer bool) { a.piped = outer }(a.piped)
		a.piped = false
		a.statements(part.Stmts, []*world{w})
		a.hasWildText = a.hasWildText || len(part.Stmts) != 1 || !endsTamely(part.Stmts[0])
		return a.knownOutput(w, part) != ""
	case *syntax.ProcSubst:
		a.statements(part.Stmts, []*world{w})
		return true
	case *syntax.ArithmExp:
		a.inspectArithmetic(w, part)
		return false
	}
	a.unknown(a.text(part), "is an expansion that cannot be followed")
	a.within(w, part)
	return false
}

// knownOutput returns what a substitution prints, or "" if that is not known.
func (a *analyzer) knownOutput(w *world, part *syntax.CmdSubst) string {
	if w.lost || len(a.functions) > 0 || len(part.Stmts) != 1 {
		return ""
	}
	switch a.text(part.Stmts[0]) {
	case "pwd":
		return w.dir
	case "git rev-parse --show-toplevel":
		repo, _ := git.Find(workspace.Real(w.dir))
		return repo.Root
	}
	return ""
}

// endsTamely reports whether a pipeline ends in a program that prints counts or a base name.
func endsTamely(stmt *syntax.Stmt) bool {
	switch cmd := stmt.Cmd.(type) {
	case *syntax.BinaryCmd:
		return cmd.Op == syntax.Pipe && endsTamely(cmd.Y)
	case *syntax.CallExpr:
		return len(cmd.Args) > 0 && (cmd.Args[0].Lit() == "wc" || cmd.Args[0].Lit() == "basename")
	}
	return false
}

var commonEscapes = strings.NewReplacer(`\\`, "", `\n`, "", `\t`, "", `\r`, "")

// inspectArithmetic accepts only numbers: bash evaluates a variable's value as
// an expression, and a subscript in that can run commands.
func (a *analyzer) inspectArithmetic(w *world, expression *syntax.ArithmExp) {
	if strings.Trim(a.text(expression)[1:], "0123456789+-*/%() ") != "" {
		a.record(effect.Command{Text: a.text(expression), Partial: a.hasSubscript, Reason: "is arithmetic on more than plain numbers, which can run commands"})
		a.within(w, expression)
	}
}

func (a *analyzer) inspectParameter(w *world, p *syntax.ParamExp) (known bool) {
	text := a.text(p)
	operates := p.Exp != nil && !slices.Contains(harmlessOperators, p.Exp.Op)
	computes := (p.Index != nil || p.Slice != nil) && !plainSelection().MatchString(text)
	// Quotes inside ${...} mean different things to bash and to the parser.
	if p.Param == nil || p.Excl || computes || p.Names != 0 || operates || strings.ContainsAny(text, `'\`) {
		hidesCode := a.hasSubscript || strings.ContainsAny(text[1:], "@`(")
		a.record(effect.Command{Text: text, Partial: hidesCode, Reason: "is an expansion that can set variables or run commands"})
		a.within(w, p)
		return false
	}
	_, known = a.lookup(w, p.Param.Value)
	if !known && !a.isHarmlessUnknown(w, p.Param.Value) {
		name := "$" + p.Param.Value
		a.record(effect.Command{Text: name, Words: []string{name}, Reason: "reads a variable that may hold a secret"})
	}
	if p.Index != nil || p.Slice != nil {
		return false
	}
	if p.Repl != nil {
		a.hasWildText = true
		a.inspect(w, p.Repl.Orig)
		a.inspect(w, p.Repl.With)
		return false
	}
	if p.Exp != nil {
		// Only a plain word is sure to mean the same to the library.
		return a.inspect(w, p.Exp.Word) && known && (p.Exp.Word == nil || !strings.ContainsAny(a.text(p.Exp.Word), "\"$`~[ \t\n"))
	}
	return known && !p.Length
}

var plainSelection = lazyRegexp(`^\$\{#?\w+(\[(\d+|[@*])\])?(: ?-?\d+){0,2}\}$`)

var harmlessOperators = []syntax.ParExpOperator{
	syntax.DefaultUnset, syntax.DefaultUnsetOrNull, syntax.AlternateUnset, syntax.AlternateUnsetOrNull,
	syntax.RemSmallPrefix, syntax.RemLargePrefix, syntax.RemSmallSuffix, syntax.RemLargeSuffix,
}
