package workspace

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"cinch/internal/git"
)

// IgnoreFileName is the file that adds rules for the folder that holds it.
const IgnoreFileName = ".gitignore"

const maxIgnoreFileBytes = 16 << 20

// Rules are git's ignore rules for the entries of one folder.
type Rules struct {
	innermost *ignoreFile
	// repo is nil outside git.
	repo     *git.Repo
	foldCase bool
	// all is set in an excluded folder, where no rule can bring an entry back.
	all bool
}

// An ignoreFile is the rules of one file, and through outer, those that it overrides.
type ignoreFile struct {
	dir, text string
	rules     func() []ignoreRule
	outer     *ignoreFile
}

// Rules reads the rules for a folder's entries, as [Entry.List] would.
func (e Entry) Rules() Rules { return e.loadRules(true, true) }

// loadRules lets a repository start afresh, with the user's global file and its
// own exclude file.
func (e Entry) loadRules(mayBeRepo, mayHaveIgnoreFile bool) Rules {
	rules := e.outer
	rules.all = e.Excluded
	if mayBeRepo {
		if repo, ok := git.At(e.Path); ok {
			config := repo.Config()
			rules = Rules{repo: &repo, foldCase: config.IgnoreCase}
			rules.add(e.Path, config.ExcludesFile)
			rules.add(e.Path, filepath.Join(repo.Common, "info", "exclude"))
		}
	}
	if mayHaveIgnoreFile {
		file := filepath.Join(e.Path, IgnoreFileName)
		if info, err := os.Lstat(file); err == nil && info.Mode().IsRegular() { // git follows no link here
			rules.add(e.Path, file)
		}
	}
	return rules
}

func (r *Rules) add(dir, file string) {
	if data, _ := ReadFile(file, maxIgnoreFileBytes); len(data) > 0 {
		text := r.fold(string(data))
		r.innermost = &ignoreFile{dir, text, sync.OnceValue(func() []ignoreRule { return parseIgnoreRules(text) }), r.innermost}
	}
}

func (r Rules) fold(text string) string {
	if r.foldCase {
		return strings.ToLower(text)
	}
	return text
}

// excludes applies the last matching rule of the innermost file that has one.
func (r Rules) excludes(path string, isDir bool) bool {
	for f := r.innermost; f != nil && !r.all; f = f.outer {
		rel, _ := Below(f.dir, path)
		rel = r.fold(rel)
		base := rel[strings.LastIndexByte(rel, '/')+1:]
		for _, rule := range slices.Backward(f.rules()) {
			subject := base
			if rule.anchored {
				subject = rel
			}
			if (isDir || !rule.folderOnly) && rule.matches(subject) {
				return !rule.negated
			}
		}
	}
	return r.all
}

// Tracker returns a test of whether git tracks a path or anything below it. Git
// is asked when the test is first used.
func (r Rules) Tracker() func(path string) bool {
	if r.repo == nil {
		return func(string) bool { return false }
	}
	tracked := sync.OnceValue(r.repo.Tracked)
	return func(path string) bool {
		rel, _ := Below(r.repo.Root, path)
		return tracked().Holds(r.fold(rel))
	}
}

// IndexVersion changes whenever the answers of a [Rules.Tracker] may.
func (r Rules) IndexVersion() git.IndexVersion {
	if r.repo == nil {
		return git.IndexVersion{}
	}
	return r.repo.IndexVersion()
}

// Equal reports whether two readings of the rules came out the same.
func (r Rules) Equal(other Rules) bool {
	a, b := r.innermost, other.innermost
	for a != b && a != nil && b != nil && a.dir == b.dir && a.text == b.text {
		a, b = a.outer, b.outer
	}
	sameRepo := r.repo == other.repo || r.repo != nil && other.repo != nil && *r.repo == *other.repo
	return a == b && sameRepo && r.foldCase == other.foldCase && r.all == other.all
}
