package config

import (
	"cmp"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"
	"unicode"

	"cinch/internal/workspace"
)

// commandWords splits command text at whatever can stand next to a file name.
// The whole text counts too, for a name with spaces, and so do quoted parts.
func commandWords(text string) []string {
	words := append([]string{text}, strings.FieldsFunc(text, func(r rune) bool { return r == '"' || r == '\'' })...)
	words = append(words, strings.FieldsFunc(text, func(r rune) bool {
		return unicode.IsSpace(r) || strings.ContainsRune("\"'`=;&|<>(),:", r)
	})...)
	return slices.Compact(words)
}

// scriptNames lists the files that a word of a command can stand for, as in
// `python -m tools.server`, `node server` and `go run ./server`.
func scriptNames(word string) []string {
	if filepath.Clean(word) == "." { // far more often the folder to serve than the program
		return nil
	}
	module := strings.ReplaceAll(word, ".", "/")
	return []string{word, word + ".js", word + "/index.js", word + "/main.go", word + "/__main__.py", module + ".py", module + "/__main__.py"}
}

// namedFiles lists the workspace files that a server's command line and
// environment name, directly or through PATH, and its env file.
func namedFiles(ws workspace.Workspace, s Server) []string {
	x := expander{workspaceDir: ws.Dir}
	texts := slices.Concat([]string{s.Command}, s.Args, s.Env, programs(s.Launch))
	if s.definition.EnvFile != "" {
		texts = append(texts, ws.Locate(ws.Dir, x.expand(s.definition.EnvFile)).Real)
	}
	for _, input := range s.Inputs {
		texts = append(texts, input.Default)
		for _, option := range input.Options {
			texts = append(texts, string(option))
		}
	}
	var names []string
	for _, text := range texts {
		for _, word := range commandWords(text) {
			for _, name := range scriptNames(word) {
				path := ws.Locate(cmp.Or(s.Dir, ws.Dir), name)
				inside := workspace.Within(ws.Dir, path.Real) || workspace.Within(ws.Dir, path.Link)
				if info, err := os.Stat(path.Real); inside && err == nil && info.Mode().IsRegular() {
					names = append(names, ws.Name(path.Real))
				}
			}
		}
	}
	return union(names, nil)
}

// programs lists where PATH finds the command, and where the entry's own PATH
// finds the words of its arguments, which a shell or a launcher may run.
func programs(l Launch) (paths []string) {
	candidates := []string{l.Command}
	for _, dir := range l.OwnPath() {
		if !filepath.IsAbs(dir) {
			dir = filepath.Join(l.Dir, dir)
		}
		for _, text := range append([]string{l.Command}, l.Args...) {
			for _, word := range commandWords(text) {
				candidates = append(candidates, filepath.Join(dir, word))
			}
		}
	}
	for _, candidate := range candidates {
		if path, err := exec.LookPath(candidate); err == nil && filepath.IsAbs(path) {
			paths = append(paths, path)
		}
	}
	return paths
}

// commandKeys are the keys under which hook and server config gives command text, in lower case.
var commandKeys = []string{"command", "args", "env", "envfile", "bash", "powershell", "linux", "osx", "windows"}

// namedByConfig reports whether a hook or server of the project, trusted or
// not and whichever agent it is for, names the file at a real path.
func namedByConfig(ws workspace.Workspace, path string) bool {
	root := ws.RootOf(path)
	places, _ := projectHookPlaces(root)
	for _, name := range append([]string{".cinch/settings.json", ".cursor/mcp.json", ".github/hooks", ".claude/settings.json", ".claude/settings.local.json"}, projectServerFiles...) {
		places = append(places, filepath.Join(root, name))
	}
	var words []string
	for _, name := range hookFilesAt(union(places, nil)) {
		words = append(words, wordsOf(name, jsonCommands)...)
	}
	for _, name := range agentFiles(root) {
		words = append(words, wordsOf(name, agentCommands)...)
	}
	return slices.ContainsFunc(union(words, nil), func(word string) bool { return mayName(ws, root, word, path) })
}

// agentFiles lists the Markdown files in and below a project's folders of agents.
func agentFiles(root string) (paths []string) {
	agents, _ := locations(root, "chat.agentFilesLocations")
	modes, _ := locations(root, "chat.modeFilesLocations")
	for _, dir := range union(agents, append(modes, filepath.Join(root, ".github/agents"), filepath.Join(root, ".github/chatmodes"), filepath.Join(root, ".claude/agents"))) {
		isDeep := dir == filepath.Join(root, ".claude/agents")
		_ = fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
			switch {
			case err != nil: // what cannot be read runs nothing
			case entry.IsDir() && name != "." && !isDeep:
				return fs.SkipDir
			case strings.EqualFold(filepath.Ext(name), ".md"):
				paths = append(paths, filepath.Join(dir, name))
			}
			return nil
		})
	}
	return paths
}

// knownWords holds a fileWords by path. A project can have hundreds of agents, and every edit asks.
var knownWords sync.Map

type fileWords struct {
	info  os.FileInfo
	words []string
}

// wordsOf returns the words of the commands in a file.
func wordsOf(path string, commands func(file) []string) (words []string) {
	info, err := os.Stat(path)
	if err != nil {
		return nil
	}
	if value, ok := knownWords.Load(path); ok {
		if known := value.(fileWords); os.SameFile(known.info, info) && known.info.Size() == info.Size() && known.info.ModTime().Equal(info.ModTime()) {
			return known.words
		}
	}
	f, err := readFile(path)
	for _, text := range commands(f) {
		words = append(words, commandWords(text)...)
	}
	if err == nil && time.Since(info.ModTime()) > 2*time.Second { // a younger file can change again within one tick of its clock
		knownWords.Store(path, fileWords{info, words})
	}
	return words
}

func jsonCommands(f file) []string {
	var parsed any
	_ = f.decode(&parsed, lenient) // a broken file runs nothing
	return commandTexts(parsed, false)
}

func agentCommands(f file) []string {
	block, _ := frontMatterHooks(f.text)
	// Without YAML's brackets and escapes. What is left of ${NAME}/path is /path, which counts too.
	plain := strings.NewReplacer("[", " ", "]", " ", "{", " ", "}", " ", `\"`, `"`).Replace(block)
	return strings.FieldsFunc(plain, func(r rune) bool { return r == '\n' })
}

func commandTexts(value any, isCommand bool) (texts []string) {
	switch value := value.(type) {
	case string:
		if isCommand {
			return []string{value}
		}
	case []any:
		for _, item := range value {
			texts = append(texts, commandTexts(item, isCommand)...)
		}
	case map[string]any:
		for key, item := range value {
			texts = append(texts, commandTexts(item, isCommand || slices.Contains(commandKeys, strings.ToLower(key)))...)
		}
	}
	return texts
}

// mayName takes a leading variable for the project's folder, and a word that
// looks like a path for one below any folder, since a command has its own cwd.
func mayName(ws workspace.Workspace, root, word, path string) bool {
	if word = strings.ReplaceAll(word, `\`, "/"); strings.HasPrefix(word, "$") || strings.HasPrefix(word, "/") && !workspace.Within(root, word) {
		_, word, _ = strings.Cut(word, "/")
	}
	if word == "" || strings.ContainsAny(word, "\n\x00") {
		return false
	}
	tail := string(filepath.Separator) + filepath.Clean(word)
	return strings.ContainsAny(word, "./") && strings.HasSuffix(path, tail) || ws.Locate(root, word).Real == path ||
		slices.ContainsFunc(scriptNames(word), func(name string) bool { return filepath.Join(root, name) == path })
}
