package custom

import (
	"embed"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"syscall"
	"unicode/utf8"

	"cinch/internal/workspace"
)

const (
	maxFileBytes = 1 << 20
	// headBytes is enough for nearly every front matter.
	headBytes = 1 << 10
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
	stem string
	// key is Name in lower case.
	key      string
	nameLine int
	builtIn  string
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
	return f.spell(target)
}

func (f File) spell(path string) string { return workspace.Workspace{Dir: f.workDir}.Name(path) }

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
	if !utf8.ValidString(text) { // which is far quicker to ask
		text = strings.ToValidUTF8(text, "\uFFFD")
	}
	return text, nil
}

var headBuffers = sync.Pool{New: func() any { return new([headBytes]byte) }}

// head returns the parts of as much of the file as holds its front matter.
func (f File) head() (parts, error) {
	if f.builtIn != "" {
		text, err := f.Source()
		return split(text), err
	}
	file, err := os.OpenFile(f.Path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return parts{}, err
	}
	defer file.Close()
	buffer := headBuffers.Get().(*[headBytes]byte)
	defer headBuffers.Put(buffer)
	data := buffer[:0]
	for size := headBytes; ; size *= 4 {
		read := len(data)
		data = slices.Grow(data, size-read)[:size]
		n, err := io.ReadFull(file, data[read:])
		isWhole := err == io.EOF || err == io.ErrUnexpectedEOF || size >= maxFileBytes
		if err != nil && !isWhole {
			return parts{}, err
		}
		text, err := decode(data[:read+n])
		if p := split(text); err != nil || isWhole || p.isSettled {
			return p, err
		}
	}
}
