package config

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"cinch/internal/workspace"
	"cinch/internal/xdg"
)

// Standing is how far a hook is trusted.
type Standing int

// The standings.
const (
	Waiting Standing = iota
	// Lapsed is for a trusted entry whose scripts have changed since.
	Lapsed
	Trusted
)

// AdmitHook notes a hook that awaits trust. Before each run, verify says why the
// hook may not run now. It is safe for concurrent use.
func (l *Loader) AdmitHook(h Hook) (standing Standing, verify func() error) {
	if !h.IsProject {
		return Trusted, func() error { return nil }
	}
	content := encode(h, "", "  ")
	request := func() Request {
		return Request{What: "the " + h.Event + " hook", File: h.File, Content: content, Files: hookScripts(l.ws, h.HookDefinition), writer: "hook"}
	}
	if l.trustAll {
		return Trusted, l.pin(request)
	}
	checked, isTrusted := l.check(request(), l.stored)
	verify = func() error { return l.verify(request()) }
	if isTrusted {
		return Trusted, verify
	}
	if l.note(checked); len(checked.Changed) > 0 {
		return Lapsed, verify
	}
	return Waiting, verify
}

// pin makes trust that is given for one run hold for the files as they first were.
func (l *Loader) pin(request func() Request) (verify func() error) {
	first := l.measure(request())
	pinned, _ := l.pinned.LoadOrStore(first.key, first.sums)
	return func() error {
		if changed := changedFiles(pinned.(map[string]string), l.measure(request()).sums); len(changed) > 0 {
			return fmt.Errorf("the content of %s has changed since this session began; review it, and start again", strings.Join(changed, ", "))
		}
		return nil
	}
}

// hookScripts lists the workspace files that a hook names, less what it only
// writes or takes as data: those change in the ordinary course of work.
func hookScripts(ws workspace.Workspace, d HookDefinition) (names []string) {
	lines := d.Commands()
	texts := slices.Concat(lines, []string{d.Command}, d.Args)
	for name, value := range d.Env {
		texts, lines = append(texts, fmt.Sprint(value)), append(lines, fmt.Sprint(name, "=", value))
	}
	uses := usesOf(lines)
	words := map[string]bool{}
	for _, text := range texts {
		for _, word := range commandWords(text) {
			words[word] = true
		}
	}
	// A command can change its folder, or keep one in a variable.
	starts := []string{ws.Dir, HookDir(ws, d.Cwd)}
	folders := slices.Clone(starts)
	for word := range words {
		for _, path := range placesOf(ws, starts, word) {
			if workspace.IsFolder(path) {
				folders = append(folders, path)
			}
		}
	}
	folders = union(folders, nil)
	for word := range words {
		forms := []string{word}
		if uses[word] == interpreted {
			forms = scriptNames(word)
		}
		for _, form := range forms {
			for _, path := range placesOf(ws, folders, form) {
				if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() && isScript(word, uses[word], info.Mode()) {
					names = append(names, ws.Name(path))
				}
			}
		}
	}
	return union(names, nil)
}

// HookDir is the folder in which a hook runs.
func HookDir(ws workspace.Workspace, cwd string) string {
	return ws.Locate(ws.Dir, xdg.ExpandHome(FillProjectDir(ws, cwd))).Real
}

// FillProjectDir replaces the variables that stand for the workspace, and no others.
func FillProjectDir(ws workspace.Workspace, text string) string {
	for _, variable := range []string{"${CLAUDE_PROJECT_DIR}", "$CLAUDE_PROJECT_DIR", "${workspaceFolder}"} {
		text = strings.ReplaceAll(text, variable, ws.Dir)
	}
	return text
}

// placesOf lists the real paths that a word can stand for by way of the
// workspace. It takes a variable before a slash for any of the folders.
func placesOf(ws workspace.Workspace, folders []string, word string) (paths []string) {
	word = strings.ReplaceAll(word, `\`, "/")
	names := []string{xdg.ExpandHome(word)}
	if head, tail, ok := strings.Cut(word, "/"); ok && (head == "" || strings.ContainsAny(head, "$%}")) {
		names = append(names, tail)
	}
	if _, tail, ok := strings.Cut(word, "_DIR/"); ok { // what is left of $env:CLAUDE_PROJECT_DIR/
		names = append(names, tail)
	}
	for _, folder := range folders {
		for _, name := range names {
			if path := ws.Locate(folder, name); workspace.Within(ws.Dir, path.Real) || workspace.Within(ws.Dir, path.Link) {
				paths = append(paths, path.Real)
			}
		}
	}
	return paths
}

// A use is what a command does with a word. Of several, the highest counts.
type use int

const (
	written use = iota + 1
	// logged is for the value of an option or a variable whose name speaks of a record.
	logged
	mentioned
	started
	interpreted
)

var (
	interpreters = []string{
		".", "source", "exec", "sh", "bash", "zsh", "dash", "fish", "pwsh", "powershell", "python", "node", "tsx", "ts-node",
		"deno", "bun", "ruby", "perl", "php", "lua", "awk", "run",
	}
	writers        = []string{"tee", "touch", "Add-Content", "Out-File"}
	recordWords    = []string{"log", "logs", "logfile", "audit", "out", "output", "state", "cache", "lock"}
	dataExtensions = []string{".log", ".jsonl", ".ndjson", ".out", ".txt", ".md", ".csv", ".tsv", ".lock", ".sum", ".db", ".sqlite"}
)

// usesOf reads command lines roughly, since they may be for any shell.
func usesOf(lines []string) map[string]use {
	uses := map[string]use{}
	separates := func(r rune) bool { return strings.ContainsRune(";&|\n(", r) }
	for command := range strings.FieldsFuncSeq(strings.Join(lines, "\n"), separates) {
		next, writesAll := started, false
		for _, field := range shellFields(command) {
			name, _, hasValue := strings.Cut(field, "=")
			isOption := strings.HasPrefix(field, "-")
			if (hasValue || isOption) && next != interpreted && speaksOfRecord(name) {
				next = logged
			}
			if isOption && !hasValue {
				continue
			}
			for _, word := range commandWords(field) {
				uses[word] = max(uses[word], next)
			}
			program := strings.TrimRight(strings.TrimSuffix(filepath.Base(field), ".exe"), "0123456789.")
			switch writesAll = writesAll || next == started && slices.Contains(writers, field); {
			case field == ">" || writesAll:
				next = written
			case field == "." || slices.Contains(interpreters, program):
				next = interpreted
			case field != "<" && (next != interpreted || !hasValue):
				next = mentioned
			}
		}
	}
	return uses
}

// shellFields splits at blanks and around redirections, except within quotes.
func shellFields(command string) (fields []string) {
	var quote rune
	start := 0
	for i, r := range command {
		switch {
		case r == quote:
			quote = 0
		case quote != 0:
		case r == '"' || r == '\'':
			quote = r
		case strings.ContainsRune(" \t<>", r):
			fields, start = append(fields, command[start:i], strings.TrimSpace(string(r))), i+1
		}
	}
	return slices.DeleteFunc(append(fields, command[start:]), func(field string) bool { return field == "" })
}

func isScript(word string, how use, mode os.FileMode) bool {
	if how == written || how == interpreted || how == started && mode&0o111 != 0 {
		return how != written
	}
	extension := strings.ToLower(filepath.Ext(word))
	if extension == ".json" || extension == "" && mode&0o111 == 0 {
		return how != logged && !speaksOfRecord(filepath.Base(filepath.Dir(word))+"/"+filepath.Base(word))
	}
	return !slices.Contains(dataExtensions, extension) && filepath.Base(word) != ".env"
}

func speaksOfRecord(name string) bool {
	words := strings.FieldsFunc(strings.ToLower(name), func(r rune) bool { return !unicode.IsLetter(r) })
	return slices.ContainsFunc(words, func(word string) bool { return slices.Contains(recordWords, word) })
}
