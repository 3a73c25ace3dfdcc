package custom

import (
	"embed"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"syscall"

	"github.com/sourcegraph/conc/iter"

	"cinch/internal/workspace"
)

const (
	maxFileBytes = 1 << 20
	// headBytes is enough for nearly every front matter.
	headBytes = 2 << 10
)

//go:embed builtin/*.md
var builtInFiles embed.FS

// A File is what all kinds have in common.
type File struct {
	Name        string `json:"name"`
	Description string `json:"description,omitempty"`
	// Path is real and absolute. It is empty for a built-in file.
	Path  string `json:"path,omitempty"`
	Scope Scope  `json:"scope"`

	// stem is the name that the file, or a skill's folder, has on disk.
	stem, sortKey string
	nameLine      int
	builtIn       string
	// workDir is where a model's relative paths start.
	workDir string
}

func (f *File) file() *File { return f }

// Source returns the whole file as text.
func (f File) Source() (string, error) {
	if f.builtIn != "" {
		data, err := builtInFiles.ReadFile(f.builtIn)
		return string(data), err
	}
	// This fails if a link has taken the place of what was checked.
	snapshot, err := workspace.Path{Real: f.Path}.Load(maxFileBytes)
	text := ""
	if err == nil {
		text, err = decode([]byte(snapshot.Data))
	}
	if err != nil {
		return "", fmt.Errorf("cannot read %s: %w", f.Path, workspace.Cause(err))
	}
	return text, nil
}

// literal matches what belongs to GitHub's expressions, and is never rewritten.
const literal = `\$\{\{.*?\}\}`

var references = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(literal + `|#tool:[\w./-]*\w|#file:[\pL\pN_./@+-]*[\pL\pN_/]|\]\(\.\.?/[^\s()#]+`)
})

// Body returns what a model is given: the text after the front matter, with
// our names for its tools, and paths that work from the workspace.
func (f File) Body() (string, error) {
	text, err := f.Source()
	body := strings.TrimRight(strings.TrimLeft(split(text).body, "\n"), " \t\n")
	if !strings.Contains(body, "#tool:") && !strings.Contains(body, "#file:") && !strings.Contains(body, "](.") {
		return body, err
	}
	return references().ReplaceAllStringFunc(body, func(match string) string {
		if name, ok := strings.CutPrefix(match, "#tool:"); ok {
			return spellTool(name)
		}
		if path, ok := strings.CutPrefix(match, "#file:"); ok {
			return f.locate(path)
		}
		if path, ok := strings.CutPrefix(match, "]("); ok {
			return "](" + f.locate(path)
		}
		return match
	}), nil
}

// locate respells a path that is relative to the file. One that leads nowhere
// from there is often meant from the workspace, and is kept.
func (f File) locate(path string) string {
	target := filepath.Join(filepath.Dir(f.Path), path)
	if _, err := os.Lstat(target); err != nil || f.Path == "" || filepath.IsAbs(path) {
		return path
	}
	return workspace.Workspace{Dir: f.workDir}.Name(target)
}

func (f File) isSameAs(other File) bool { return f.Path == other.Path }

func (f File) isCopyOf(other File) bool {
	text, err := f.Source()
	otherText, _ := other.Source()
	return err == nil && text == otherText
}

// decode returns a file's text as UTF-8, with plain line ends.
func decode(data []byte) (string, error) {
	encoding, isText := workspace.Sniff(data)
	if !isText {
		return "", errors.New("it is not text")
	}
	text := strings.ReplaceAll(string(encoding.Decode(data)), "\r\n", "\n")
	if workspace.EndsLinesWithCR(text) {
		text = strings.ReplaceAll(text, "\r", "\n")
	}
	return strings.ToValidUTF8(text, "\uFFFD"), nil
}

// head returns the parts of as much of the file as holds its front matter.
func (f File) head() (parts, error) {
	if f.builtIn == "" {
		file, err := os.OpenFile(f.Path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
		if err != nil {
			return parts{}, err
		}
		defer file.Close()
		data := make([]byte, headBytes)
		n, err := file.Read(data)
		if err != nil && err != io.EOF {
			return parts{}, err
		}
		text, err := decode(data[:n])
		if p := split(text); err != nil || p.isSettled {
			return p, err
		}
	}
	text, err := f.Source()
	if cause := errors.Unwrap(err); cause != nil {
		err = cause
	}
	return split(text), err
}

// A document is a file while it is being parsed.
type document struct {
	candidate
	File
	fields   fields
	problems []Problem
}

// parseAll reads the front matter of each file. One that cannot be read is left out.
func parseAll[T item](f *finder, found []candidate, parse func(*document) T) []T {
	documents := make([]document, len(found))
	parsed := make([]T, len(found))
	iter.ForEachIdx(found, func(i int, c *candidate) {
		d := &documents[i]
		if d.candidate = *c; d.open(f.sources) {
			parsed[i] = parse(d)
		}
	})
	var items []T
	var none T
	seen := map[string]bool{}
	for i := range documents {
		d := &documents[i]
		if d.Path != "" && seen[d.Path] {
			continue
		}
		seen[d.Path] = true
		f.problems = append(f.problems, d.problems...)
		if parsed[i] != none {
			items = append(items, parsed[i])
		}
	}
	return items
}

func (d *document) open(s *sources) bool {
	file, err := s.admit(d.candidate)
	var p parts
	if err == nil {
		p, err = file.head()
	}
	if err == nil && len(p.header) > maxHeaderBytes {
		err = fmt.Errorf("its front matter is over the limit of %d KiB", maxHeaderBytes>>10)
	}
	switch {
	case errors.Is(err, errNoSkill):
		return false
	case err != nil:
		d.problems = []Problem{leftOut(d.named, err)}
		return false
	case p.isUnclosed:
		d.problems = []Problem{{Path: file.Path, Line: p.line, Text: "the front matter is never closed; end it with a line of ---", IsFatal: true}}
		return false
	}
	d.File = file
	var stray int
	if d.fields, stray = parseHeader(p.header, p.line+1); stray > 0 {
		d.problems = []Problem{{Path: d.Path, Line: stray, Text: "this line is in the front matter, but belongs to no key; is a --- missing above it?"}}
	}
	if name := oneLine(d.text("name")); name != "" {
		d.Name, d.nameLine = name, d.fields["name"].line
	}
	d.Description = d.text("description")
	return true
}

func leftOut(path string, err error) Problem {
	return Problem{Path: path, Text: workspace.Cause(err).Error(), IsFatal: true}
}

// report notes a problem on the line of a key.
func (d *document) report(key, format string, args ...any) {
	d.problems = append(d.problems, Problem{Path: d.Path, Line: d.fields[key].line, Text: fmt.Sprintf(format, args...)})
}

func (d *document) has(key string) bool {
	_, ok := d.fields[key]
	return ok
}

// text returns a field as text, and as it is written if it reads as a list or a map.
func (d *document) text(key string) string {
	text, ok := asText(d.fields[key].value)
	if !ok {
		text = d.fields[key].raw
	}
	return strings.TrimSpace(text)
}

// list returns a field that is a list of texts, or a text with commas.
func (d *document) list(key string) (items []string, ok bool) {
	switch value := d.fields[key].value.(type) {
	case string:
		return splitList(value), true
	case []any:
		for _, item := range value {
			text, ok := asText(item)
			if !ok {
				return nil, false
			}
			items = append(items, splitList(text)...)
		}
		return items, true
	}
	return nil, false
}

// flag returns a field that is true or false. If it is neither, safe is assumed.
func (d *document) flag(key string, absent, safe bool) bool {
	if d.fields[key].value == nil {
		return absent
	}
	value, ok := asFlag(d.fields[key].value)
	if !ok {
		d.report(key, "%s must be true or false, and counts as %t", d.fields[key].key, safe)
		return safe
	}
	return value
}

// models returns the names in the model field.
func (d *document) models() []string {
	names, ok := d.list("model")
	if !ok && d.fields["model"].value != nil {
		d.report("model", "model must be a name or a list of names, and is ignored")
	}
	return names
}

// unhonoured are the keys of other programs whose authors would miss their effect.
var unhonoured = [...]struct{ key, advice string }{
	{"mcpservers", "put the servers in mcp.json"},
	{"allowedtools", "it approves nothing, and the usual rules apply"},
	{"skills", "every skill is offered, and none is read in advance"},
	{"context", "the skill runs in the conversation itself"},
}

func (d *document) reportUnhonoured() {
	for _, u := range unhonoured {
		if d.has(u.key) {
			d.report(u.key, "%s is not honoured: %s", d.fields[u.key].key, u.advice)
		}
	}
}
