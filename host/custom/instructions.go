package custom

import (
	"errors"
	"path/filepath"
	"slices"
	"strings"

	"cinch/internal/workspace"
	"cinch/internal/xdg"
)

// An Instruction is a file of rules for certain paths.
type Instruction struct {
	File
	// ApplyTo is empty for one that a model reads by its description.
	ApplyTo []string

	isAlways bool
	// globs are matched against paths below dir, or for the user's files below the workspace.
	globs []glob
	dir   string
}

func parseInstruction(d *document) *Instruction {
	in := &Instruction{File: d.File}
	if d.project != nil {
		in.dir = d.project.dir
	}
	key := "applyto"
	if !d.has(key) {
		key = "paths"
	}
	var ok bool
	if in.ApplyTo, ok = d.list(key); !ok && d.fields[key].value != nil {
		d.report(key, "%s must be a glob or a list of globs; the file is read only on demand", d.fields[key].key)
		return in
	}
	in.isAlways = d.isRules && len(in.ApplyTo) == 0
	for _, written := range in.ApplyTo {
		if g := compileGlob(written); isTame(g.pattern) {
			in.globs = append(in.globs, g)
		} else {
			d.report(key, "the glob %q is malformed or too complex, and matches nothing", written)
		}
		in.isAlways = in.isAlways || written == "**" || written == "**/*" || written == "*"
	}
	return in
}

// repeats reports whether an instruction says what another does, of the same files.
func (in *Instruction) repeats(other *Instruction) bool {
	return in.isAlways == other.isAlways && (in.isAlways || in.dir == other.dir) && in.isCopyOf(other.File)
}

// For returns the instructions that apply to a real path and are not among Always:
// nested AGENTS.md files from the outside in, and then those whose globs match.
func (l *Library) For(path string) []File {
	files := slices.Clone(l.nestedIn(filepath.Dir(path)))
	root, absolute := l.ws.RootOf(path), strings.ToLower(filepath.ToSlash(path))
	var dir, rel string
	for _, in := range l.Conditional {
		start := in.dir
		if start == "" {
			start = root
		}
		if start != dir {
			below, _ := workspace.Below(start, path)
			dir, rel = start, strings.ToLower(below)
		}
		if rel != "" && slices.ContainsFunc(in.globs, func(g glob) bool { return g.matches(rel, absolute) }) && !slices.ContainsFunc(files, in.isSameAs) {
			files = append(files, in.File)
		}
	}
	return files
}

// nestedIn returns the always-on files of a folder and of those above it, short of the project's own.
func (l *Library) nestedIn(dir string) []File {
	if files, ok := l.nested.Load(dir); ok {
		return files.([]File)
	}
	root := l.ws.RootOf(dir)
	if root == "" || l.isProject(dir) {
		return nil
	}
	outer := l.nestedIn(filepath.Dir(dir))
	// An installed package's instructions are for those who work on that package.
	if strings.Contains(filepath.ToSlash(dir[len(root):])+"/", "/node_modules/") {
		return outer
	}
	f := newFinder(l.sources)
	var found []candidate
	for p, settings := range l.owners {
		for _, file := range alwaysOnFiles {
			if p == nil || p.dir != root || !file.nests || settings.off[file.setting] {
				continue
			}
			if c, ok := f.descend(candidate{named: dir, path: dir, project: p}, file.path); ok {
				found = append(found, c)
			}
		}
	}
	files := slices.Concat(outer, f.withoutCopies(found, slices.Concat(l.Always, outer)))
	l.nested.Store(dir, files)
	return files
}

func (f *finder) alwaysOn() []File {
	var found []candidate
	for p, settings := range f.owners {
		for _, file := range alwaysOnFiles {
			if !settings.off[file.setting] {
				found = append(found, f.at(p, file.path)...)
			}
		}
	}
	return f.withoutCopies(found, nil)
}

// withoutCopies returns the files that say something which neither the given ones nor each other do.
func (f *finder) withoutCopies(found []candidate, given []File) (files []File) {
	if len(found) == 0 {
		return nil
	}
	said := map[string]bool{"": true}
	for _, file := range given {
		text, _ := file.Source()
		said[strings.TrimSpace(split(text).body)] = true
	}
	imports := map[string]string{}
	for _, c := range found {
		c.title = f.ws.Name(c.named)
		file, err := f.admit(c)
		if err != nil {
			f.refuse(c.named, err)
			continue
		}
		text, err := file.Source()
		if err != nil {
			f.refuse(c.named, errors.Unwrap(err))
		}
		if text = strings.TrimSpace(split(text).body); strings.HasPrefix(text, "@") && !strings.ContainsAny(text, " \n") {
			imports[file.Path] = f.ws.Locate(filepath.Dir(c.path), xdg.ExpandHome(text[1:])).Real
		} else if said[text] {
			continue
		}
		said[text] = true
		files = append(files, file)
	}
	all := slices.Concat(given, files)
	return slices.DeleteFunc(files, func(file File) bool { return slices.ContainsFunc(all, File{Path: imports[file.Path]}.isSameAs) })
}
