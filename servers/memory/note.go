package memory

import (
	"errors"
	"strings"
	"unicode/utf8"

	"cinch/internal/workspace"
)

// A note is a file's text, with LF line ends however it was saved.
type note struct {
	place
	// snapshot is nil for a note that does not exist yet.
	snapshot *workspace.Snapshot
	text     string

	encoding workspace.Encoding
	lineEnd  string
	// garbled means that text has lost some of the file's bytes.
	garbled bool
}

func blank(p place) note { return note{place: p, lineEnd: "\n"} }

func load(p place) (note, error) {
	if p.name == "" {
		return blank(p), workspace.ErrFolder
	}
	snapshot, err := p.path().Load(maxReadBytes)
	if err != nil {
		return blank(p), err
	}
	return decode(p, snapshot)
}

func decode(p place, snapshot *workspace.Snapshot) (note, error) {
	data := []byte(snapshot.Data)
	encoding, isText := workspace.Sniff(data)
	if !isText {
		return blank(p), errors.New("it is not text in UTF-8, or in UTF-16 with a byte order mark")
	}
	text := string(encoding.Decode(data))
	n := note{
		place: p, snapshot: snapshot, text: withLF(strings.ToValidUTF8(text, "\uFFFD")),
		encoding: encoding, lineEnd: "\n", garbled: !utf8.ValidString(text) || encoding.Encode(text) != snapshot.Data,
	}
	if first, _, found := strings.Cut(text, "\n"); found && strings.HasSuffix(first, "\r") {
		n.lineEnd = "\r\n"
	} else if !found && strings.Contains(text, "\r") {
		n.lineEnd = "\r"
	}
	return n, nil
}

// encode returns text as this note's file would store it.
func (n note) encode(text string) string {
	return n.encoding.Encode(strings.ReplaceAll(text, "\n", n.lineEnd))
}

func withLF(text string) string {
	return strings.ReplaceAll(strings.ReplaceAll(text, "\r\n", "\n"), "\r", "\n")
}

// terminated ends the last line of a text, if it has one.
func terminated(text string) string {
	if text == "" || strings.HasSuffix(text, "\n") {
		return text
	}
	return text + "\n"
}

func countLines(text string) int { return strings.Count(terminated(text), "\n") }

// loadOrSkim does without the text of a file that cannot be read, which can still be deleted.
func (e entry) loadOrSkim() note {
	n, err := load(e.place)
	if err != nil {
		n.snapshot = &workspace.Snapshot{Info: e.info}
	}
	return n
}
