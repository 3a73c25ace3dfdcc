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

// search returns the files whose text matches, and whether there was time to read them all.
func search(ctx context.Context, paths []string, matches func(content string) bool) (found []string, isComplete bool) {
	found = parallel.Map(paths, func(path *string) string {
		if ctx.Err() == nil {
			if text, err := langserver.ReadText(*path); err == nil && matches(text.Content) {
				return *path
			}
		}
		return ""
	})
	return slices.DeleteFunc(found, func(path string) bool { return path == "" }), ctx.Err() == nil
}

// importsAny guesses whether a text imports one of some files. A wrong yes costs only time.
func importsAny(paths []string) func(content string) bool {
	var modules []string
	for _, path := range paths {
		module, _, _ := strings.Cut(filepath.Base(path), ".")
		if slices.Contains(indexNames, module) {
			module = filepath.Base(filepath.Dir(path))
		}
		modules = append(modules, module)
	}
	return func(content string) bool {
		for _, module := range modules {
			lineEnd := -1
			for offset := range occurrences(content, module) {
				if offset < lineEnd {
					continue
				}
				start := strings.LastIndexByte(content[:offset], '\n') + 1
				line, _, _ := strings.Cut(content[start:], "\n")
				if lineEnd = start + len(line); slices.ContainsFunc(importWords, func(word string) bool { return mentions(line, word) }) {
					return true
				}
			}
		}
		return false
	}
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
