package text

import (
	"errors"
	"strings"
	"unicode/utf8"

	"cinch/internal/workspace"
)

// A Format is how a file stores its text.
type Format struct {
	encoding workspace.Encoding
	// crOnly marks a file whose lines all end in a lone CR.
	crOnly bool
}

// Decode returns a file's text, or fails if that could not be written back
// byte for byte.
func Decode(data string) (string, Format, error) {
	encoding, isText := workspace.Sniff([]byte(data[:min(len(data), workspace.SniffBytes)]))
	if !isText {
		return "", Format{}, errors.New("it is a binary file")
	}
	text := data[len(encoding.Mark):]
	if encoding.Wide != nil {
		if text = string(encoding.Decode([]byte(data))); encoding.Encode(text) != data {
			return "", Format{}, errors.New("it is not valid UTF-16, so writing it back would alter other bytes")
		}
	}
	format := Format{encoding, workspace.EndsLinesWithCR(text)}
	if format.crOnly {
		text = strings.ReplaceAll(text, "\r", "\n")
	}
	return text, format, nil
}

// WithoutMark drops a byte order mark that a model has spelled out, if the file
// has one of its own.
func (f Format) WithoutMark(text string) string {
	if f.encoding.Mark == "" {
		return text
	}
	return strings.TrimPrefix(text, "\uFEFF")
}

// Encode undoes [Decode].
func (f Format) Encode(text string) string {
	if f.crOnly {
		text = strings.ReplaceAll(withLF(text), "\n", "\r")
	}
	return f.encoding.Encode(text)
}

// CheckEncoding refuses to bring UTF-8 into a file of some other, unknown encoding.
func CheckEncoding(before, after string) error {
	prefix, suffix := commonEnds(before, after)
	changed := after[prefix : len(after)-suffix]
	if strings.Contains(changed, "\x00") && !strings.Contains(before, "\x00") {
		return errors.New("a NUL character would make it a binary file")
	}
	if isASCII(changed) || utf8.ValidString(before) {
		return nil
	}
	checked := map[string]bool{}
	for rest := changed; rest != ""; {
		_, size := utf8.DecodeRuneInString(rest)
		if char := rest[:size]; size > 1 && !checked[char] {
			if checked[char] = true; !strings.Contains(before, char) {
				return errors.New("the file is not UTF-8 and its encoding is unknown, so " + char + " cannot be written to it. Use only ASCII")
			}
		}
		rest = rest[size:]
	}
	return nil
}

// WithLineEndsOf gives new content the CRLF of a text that has no other line end,
// unless the line ends are all that it changes.
func WithLineEndsOf(old, content string) string {
	if lines := strings.Count(old, "\n"); lines > 0 && lines == strings.Count(old, "\r\n") && withLF(old) != content {
		return strings.ReplaceAll(withLF(content), "\n", "\r\n")
	}
	return content
}
