package langserver

import (
	"fmt"
	"go/build"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"cinch/internal/workspace"
	"cinch/servers/lsp/watch"
)

// goReload is a file upon any news of which gopls loads its packages again, even if there is none.
const goReload = "vendor/modules.txt"

var (
	cgoExtensions = []string{".c", ".h", ".cc", ".cpp", ".cxx", ".hh", ".hpp", ".hxx", ".m"}

	cgoImport    = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(?m)^\s*(import\s*\(?\s*)?"C"`) })
	embedPattern = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile("\"[^\"]*\"|`[^`]*`|\\S+") })
	tagsFlag     = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`-tags[= ]([\w.,]+)`) })
)

func (d *Definition) isForGo() bool { return d.Files[".go"] != "" && d.Diagnostics == Project }

// goExcludes reports whether a file's name or constraints keep it out of the build for this machine.
func (d *Definition) goExcludes(file string) bool {
	target := build.Default
	if flag := tagsFlag().FindStringSubmatch(fmt.Sprint(d.InitializationOptions, d.Settings, os.Getenv("GOFLAGS"))); flag != nil {
		target.BuildTags = strings.Split(flag[1], ",")
	}
	matches, err := target.MatchFile(filepath.Split(file))
	return !matches && err == nil
}

// altersGoBuild reports whether an embedded file has come or gone, or a C file
// of a package has changed. gopls follows neither.
func altersGoBuild(root string, changes map[string]watch.Change) bool {
	folders := map[string]goInputs{}
	inputsOf := func(dir string) goInputs {
		if _, known := folders[dir]; !known {
			folders[dir] = readGoInputs(dir)
		}
		return folders[dir]
	}
	for file, change := range changes {
		if slices.Contains(cgoExtensions, filepath.Ext(file)) && inputsOf(filepath.Dir(file)).usesC {
			return true
		}
		for dir := file; change != watch.Changed && dir != root && workspace.Within(root, dir); {
			dir = filepath.Dir(dir)
			if name, _ := workspace.Below(dir, file); inputsOf(dir).embeds(name) {
				return true
			}
		}
	}
	return false
}

// goInputs are what the Go files of a folder take from other files. A wrong guess costs only a reload.
type goInputs struct {
	usesC    bool
	patterns []string
}

func readGoInputs(dir string) (in goInputs) {
	entries, _ := os.ReadDir(dir) // one that has gone has no inputs
	for _, entry := range entries {
		if filepath.Ext(entry.Name()) != ".go" {
			continue
		}
		text, err := ReadText(filepath.Join(dir, entry.Name()))
		if err != nil {
			continue
		}
		in.usesC = in.usesC || strings.Contains(text.Content, `"C"`) && cgoImport().MatchString(text.Content)
		for _, rest := range strings.Split(text.Content, "//go:embed")[1:] {
			line, _, _ := strings.Cut(rest, "\n")
			for _, pattern := range embedPattern().FindAllString(line, -1) {
				in.patterns = append(in.patterns, strings.TrimPrefix(strings.Trim(pattern, "\"`"), "all:"))
			}
		}
	}
	return in
}

// embeds reports whether a pattern names a file, or a folder that holds it.
func (in goInputs) embeds(name string) bool {
	for ; name != "."; name = path.Dir(name) {
		for _, pattern := range in.patterns {
			if matches, _ := path.Match(pattern, name); matches {
				return true
			}
		}
	}
	return false
}
