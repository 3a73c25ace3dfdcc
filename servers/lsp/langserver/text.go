package langserver

import (
	"errors"
	"io/fs"
	"strings"
	"sync"
	"time"
	"unicode/utf16"

	"cinch/internal/workspace"
)

const (
	maxFileBytes = 8 << 20
	// coarsestClock is more than FAT's step.
	coarsestClock = 3 * time.Second
)

// A Text is a file as a server is given it: decoded, without a byte order mark,
// and with lines that every server counts as read_file does.
type Text struct {
	Content string
	// Wide means that the file is in UTF-16.
	Wide bool
	info fs.FileInfo
	// isSettled means that any write after the reading will have changed the file's time.
	isSettled bool
	split     sync.Once
	lines     []string
}

// ReadText reads the file at a real path.
func ReadText(path string) (*Text, error) {
	file, err := workspace.Path{Real: path}.Load(maxFileBytes)
	if err != nil {
		return nil, workspace.Cause(err)
	}
	data := []byte(file.Data)
	encoding, isText := workspace.Sniff(data)
	if !isText {
		return nil, errors.New("it is binary")
	}
	return &Text{
		Content: plainLines(string(encoding.Decode(data))), Wide: encoding.Wide != nil,
		info: file.Info, isSettled: time.Since(file.Info.ModTime()) > coarsestClock,
	}, nil
}

// plainLines blanks the characters that end a line for some servers only.
func plainLines(content string) string {
	if workspace.EndsLinesWithCR(content) {
		content = strings.ReplaceAll(content, "\r", "\n")
	}
	if strings.Count(content, "\r") == strings.Count(content, "\r\n") && !strings.Contains(content, "\u2028") && !strings.Contains(content, "\u2029") {
		return content
	}
	return strings.NewReplacer("\r\n", "\r\n", "\r", " ", "\u2028", " ", "\u2029", " ").Replace(content)
}

// Line returns a line without its end, or "" if there is no such line.
func (t *Text) Line(n int) string {
	t.split.Do(func() { t.lines = strings.Split(t.Content, "\n") })
	if n < 0 || n >= len(t.lines) {
		return ""
	}
	return strings.TrimSuffix(t.lines[n], "\r")
}

// Before returns what precedes a position on its line.
func (t *Text) Before(p Position) string {
	line, units := t.Line(p.Line), 0
	for offset, r := range line {
		if units += utf16.RuneLen(r); units > p.Character {
			return line[:offset]
		}
	}
	return line
}

// Units counts a text's UTF-16 units.
func Units(text string) (n int) {
	for _, r := range text {
		n += utf16.RuneLen(r)
	}
	return n
}
