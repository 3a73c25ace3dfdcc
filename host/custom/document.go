package custom

import (
	"errors"
	"fmt"
	"strings"

	"github.com/sourcegraph/conc/iter"

	"cinch/internal/workspace"
)

// fewFiles are read sooner than another thread wakes.
const fewFiles = 16

// A document is a file while it is being parsed.
type document struct {
	candidate
	File
	fields   fields
	problems []Problem
	// looseTools is the line of a list of tools that lies in no front matter, or 0.
	looseTools int
}

// parseAll reads the front matter of each file. One that cannot be read is left out.
func parseAll[T item](f *finder, found []candidate, parse func(*document) T) []T {
	documents := make([]document, len(found))
	parsed := make([]T, len(found))
	read := func(i int, c *candidate) {
		d := &documents[i]
		if d.candidate = *c; d.open(f.sources) {
			parsed[i] = parse(d)
		}
	}
	if len(found) > fewFiles {
		iter.ForEachIdx(found, read)
	} else {
		for i := range found {
			read(i, &found[i])
		}
	}
	var items []T
	var none T
	seen := make(map[string]bool, len(found))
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
	if p.line == 0 {
		d.looseTools = looseKey(p.body, "tools")
	}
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
		items = make([]string, 0, len(value))
		for _, item := range value {
			text, ok := asText(item)
			if !ok {
				return nil, false
			}
			if strings.Contains(text, ",") {
				items = append(items, splitList(text)...)
			} else if text = strings.TrimSpace(text); text != "" {
				items = append(items, text)
			}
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
	{"tool", "the key is spelt tools"},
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
