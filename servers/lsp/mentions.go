package lsp

import (
	"context"
	"iter"
	"path/filepath"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	parallel "github.com/sourcegraph/conc/iter"

	"cinch/servers/lsp/langserver"
)

var (
	importWords = []string{"import", "include", "require", "from"}
	// indexNames are the files that are imported by their folder's name.
	indexNames = []string{"index", "__init__"}
)

// nearestFirst orders sorted paths by their distance from one, for a search that may be cut short.
func nearestFirst(paths []string, origin string) []string {
	ordered := make([]string, 0, len(paths))
	middle, _ := slices.BinarySearch(paths, origin)
	for i := 0; len(ordered) < len(paths); i++ {
		if middle+i < len(paths) {
			ordered = append(ordered, paths[middle+i])
		}
		if i < middle {
			ordered = append(ordered, paths[middle-1-i])
		}
	}
	return ordered
}

// skim returns what is extracted from each file that there is time to read.
func skim(ctx context.Context, paths []string, extract func(path, content string) string) []string {
	return parallel.Map(paths, func(path *string) string {
		if ctx.Err() == nil {
			if text, err := langserver.ReadText(*path); err == nil {
				return extract(*path, text.Content)
			}
		}
		return ""
	})
}

// search returns the files that mention a word, and whether there was time to read them all.
func search(ctx context.Context, paths []string, word string) (found []string, isComplete bool) {
	found = skim(ctx, paths, func(path, content string) string {
		if mentions(content, word) {
			return path
		}
		return ""
	})
	return slices.DeleteFunc(found, func(path string) bool { return path == "" }), ctx.Err() == nil
}

// importersOf guesses which files import the changed ones, directly or through
// others, the most direct first. It stops once it has more than a limit. A wrong guess costs only time.
func importersOf(ctx context.Context, changed, files []string, limit int) (found []string, isComplete bool) {
	imports := skim(ctx, files, importLines)
	isComplete = ctx.Err() == nil
	for queue := slices.Clone(changed); len(queue) > 0 && len(found) <= limit; queue = queue[1:] {
		module := moduleOf(queue[0])
		for i, path := range files {
			if mentions(imports[i], module) && !slices.Contains(changed, path) {
				found, queue, imports[i] = append(found, path), append(queue, path), ""
			}
		}
	}
	return found, isComplete
}

func moduleOf(path string) string {
	module, _, _ := strings.Cut(filepath.Base(path), ".")
	if slices.Contains(indexNames, module) {
		return filepath.Base(filepath.Dir(path))
	}
	return module
}

// importLines returns the lines that may import something, with the names of the folders that they give as . or ..
func importLines(path, content string) string {
	var lines strings.Builder
	for _, word := range importWords {
		end := 0
		for offset := range occurrences(content, word) {
			if offset < end {
				continue
			}
			start := strings.LastIndexByte(content[:offset], '\n') + 1
			line, _, _ := strings.Cut(content[start:], "\n")
			end = start + len(line)
			lines.WriteString(line + "\n")
			for part := range strings.FieldsFuncSeq(line, func(r rune) bool { return r == ' ' || r == '"' || r == '\'' }) {
				if folder, _, _ := strings.Cut(part, "/index"); strings.Trim(folder, "./") == "" {
					lines.WriteString(filepath.Base(filepath.Join(filepath.Dir(path), folder)) + "\n")
				}
			}
		}
	}
	return lines.String()
}

// occurrences yields the offsets at which a name stands as a whole word.
func occurrences(text, name string) iter.Seq[int] {
	return func(yield func(int) bool) {
		for from := 0; name != ""; {
			i := strings.Index(text[from:], name)
			if i < 0 {
				return
			}
			start, end := from+i, from+i+len(name)
			before, _ := utf8.DecodeLastRuneInString(text[:start])
			after, _ := utf8.DecodeRuneInString(text[end:])
			if from = end; !isNamePart(before) && !isNamePart(after) && !yield(start) {
				return
			}
		}
	}
}

func mentions(text, name string) bool {
	for range occurrences(text, name) {
		return true
	}
	return false
}

func isNamePart(r rune) bool {
	return r == '_' || r == '$' || unicode.In(r, unicode.Letter, unicode.Number, unicode.Mark)
}
