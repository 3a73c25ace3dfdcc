// Package patch parses the V4A patch format, which names no line numbers.
package patch

import (
	"errors"
	"fmt"
	"strings"

	"cinch/internal/cli"
	"cinch/servers/fs/text"
)

// Action is what a patch does to a file.
type Action string

// The actions, spelled as in a patch.
const (
	Add    Action = "Add File"
	Update Action = "Update File"
	Delete Action = "Delete File"
)

// A File is the part of a patch that concerns one path.
type File struct {
	Action Action
	Path   string
	// MoveTo and Hunks belong to an update, Content to an addition.
	MoveTo  string
	Hunks   []text.Hunk
	Content string
}

const (
	beginMarker = "*** Begin Patch"
	endMarker   = "*** End Patch"
	endOfFile   = "*** End of File"
	moveHeader  = "*** Move to:"
)

// Parse reads a patch. The Begin and End lines may be left out; if they are
// there, what stands around them (a code fence, a shell command) is ignored.
func Parse(input string) ([]File, error) {
	p := parser{lines: strings.Split(strings.ReplaceAll(strings.TrimPrefix(input, "\uFEFF"), "\r\n", "\n"), "\n")}
	if err := p.unwrap(); err != nil {
		return nil, err
	}
	var files []File
	for p.skipBlankLines(); p.more(); p.skipBlankLines() {
		file, err := p.file()
		if err != nil {
			return nil, err
		}
		files = append(files, file)
	}
	if len(files) == 0 {
		return nil, errors.New("the patch names no file")
	}
	return files, nil
}

type parser struct {
	lines []string
	next  int
}

func (p *parser) more() bool   { return p.next < len(p.lines) }
func (p *parser) line() string { return p.lines[p.next] }

func (p *parser) errorf(format string, args ...any) error {
	return fmt.Errorf("line %d of the patch: %s", p.next+1, fmt.Sprintf(format, args...))
}

func (p *parser) skipBlankLines() {
	for p.more() && strings.TrimSpace(p.line()) == "" {
		p.next++
	}
}

func (p *parser) unwrap() error {
	end, started := len(p.lines), false
	for i, line := range p.lines {
		_, _, isHeader := header(line)
		switch line = strings.TrimRight(line, " \t"); {
		case isHeader && end < i:
			p.next = i
			return p.errorf("a file follows %q; send one patch per call", endMarker)
		case isHeader:
			started = true
		case line == beginMarker && !started:
			p.next = i + 1
		case line == endMarker:
			end = min(end, i)
		}
	}
	p.lines = p.lines[:end]
	return nil
}

func header(line string) (action Action, path string, ok bool) {
	for _, action := range []Action{Add, Update, Delete} {
		if path, ok := strings.CutPrefix(line, "*** "+string(action)+":"); ok {
			return action, strings.TrimSpace(path), true
		}
	}
	return "", "", false
}

func (p *parser) file() (file File, err error) {
	action, path, ok := header(p.line())
	if !ok || path == "" {
		return file, p.errorf("expected *** Add File: PATH, *** Update File: PATH or *** Delete File: PATH, not %q", cli.OneLine(p.line(), 60))
	}
	file = File{Action: action, Path: path}
	p.next++
	// A section ends before the next header, without the empty lines that set it apart.
	end := p.next
	for i := p.next; i < len(p.lines); i++ {
		if _, _, isHeader := header(p.lines[i]); isHeader {
			break
		} else if p.lines[i] != "" {
			end = i + 1
		}
	}
	section := parser{p.lines[:end], p.next}
	p.next = end
	switch action {
	case Add:
		file.Content, err = section.content()
	case Update:
		err = section.update(&file)
	case Delete:
		for ; section.more() && err == nil; section.next++ {
			if !strings.HasPrefix(section.line(), "-") {
				err = section.errorf("nothing belongs under *** Delete File")
			}
		}
	}
	return file, err
}

func (p *parser) content() (string, error) {
	var content strings.Builder
	for ; p.more() && p.line() != endOfFile; p.next++ {
		line, ok := strings.CutPrefix(p.line(), "+")
		if !ok && line != "" {
			return "", p.errorf("every line of an added file must start with +")
		}
		content.WriteString(line + "\n")
	}
	if p.next++; p.more() {
		return "", p.errorf("nothing belongs after %s", endOfFile)
	}
	return content.String(), nil
}

func (p *parser) update(file *File) error {
	if p.more() && strings.HasPrefix(p.line(), moveHeader) {
		if file.MoveTo = strings.TrimSpace(p.line()[len(moveHeader):]); file.MoveTo == "" {
			return p.errorf("%s needs a path", moveHeader)
		}
		p.next++
	}
	if rest := p.lines[p.next:]; len(rest) > 2 && strings.HasPrefix(rest[0], "--- ") && strings.HasPrefix(rest[1], "+++ ") && strings.HasPrefix(rest[2], "@@") {
		p.next += 2 // a unified diff's header
	}
	for p.more() {
		hunk, err := p.hunk()
		if err != nil {
			return err
		}
		if hunk.Old != "" || hunk.New != "" {
			file.Hunks = append(file.Hunks, hunk)
		}
	}
	if len(file.Hunks) == 0 && file.MoveTo == "" {
		return p.errorf("the update of %s has no hunk", file.Path)
	}
	return nil
}

func (p *parser) hunk() (hunk text.Hunk, err error) {
	for ; p.more() && (strings.HasPrefix(p.line(), "@@") || p.line() == "" && hunk.Anchors == nil); p.next++ {
		if anchor := anchorOf(p.line()); anchor != "" {
			hunk.Anchors = append(hunk.Anchors, anchor)
		}
	}
	start := *p
	if hunk.Old, hunk.New, hunk.AtEnd, err = p.body(1); strings.Contains("\n"+hunk.Old, "\n ") {
		other := hunk
		if other.Old, other.New, _, _ = start.body(0); other.Old != hunk.Old {
			hunk.Unprefixed = &other
		}
	}
	return hunk, err
}

// body reads a hunk's lines, taking so many leading spaces for a context line's prefix.
func (p *parser) body(prefix int) (old, changed string, atEnd bool, err error) {
	var before, after strings.Builder
	emptyLines := 0 // context only if more of the hunk follows
	for ; p.more() && !strings.HasPrefix(p.line(), "@@") && !atEnd; p.next++ {
		line := p.line()
		switch {
		case line == "":
			emptyLines++
			continue
		case strings.TrimSpace(line) == endOfFile && line[0] == '*':
			atEnd = true
			continue
		case strings.HasPrefix(line, "*** "):
			return "", "", false, p.errorf("%q does not belong in a hunk", cli.OneLine(line, 60))
		case strings.HasPrefix(line, `\ No newline`):
			continue
		case !strings.ContainsAny(line[:1], " +-"), line[0] == ' ' && prefix == 0:
			line = " " + line
		}
		gap := strings.Repeat("\n", emptyLines)
		before.WriteString(gap)
		after.WriteString(gap)
		if emptyLines = 0; line[0] != '+' {
			before.WriteString(line[1:] + "\n")
		}
		if line[0] != '-' {
			after.WriteString(line[1:] + "\n")
		}
	}
	return before.String(), after.String(), atEnd, nil
}

// anchorOf also takes a unified diff's "@@ -1,2 +1,3 @@ anchor", without its numbers.
func anchorOf(line string) string {
	anchor := strings.TrimSpace(strings.TrimPrefix(line, "@@"))
	if numbers, rest, ok := strings.Cut(anchor, "@@"); ok && strings.Trim(numbers, "0123456789+-, ") == "" {
		anchor = rest
	}
	return strings.TrimSpace(strings.TrimSuffix(anchor, " @@"))
}
