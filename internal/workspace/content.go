package workspace

import (
	"bytes"
	"strconv"
	"strings"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
)

// SniffBytes is how much of a file decides whether it is text, as in git.
const SniffBytes = 8000

// An Encoding is what a byte order mark says about a file. Nothing else is
// guessed: without a mark, the bytes are taken as they are.
type Encoding struct {
	Mark string
	// Wide is nil for UTF-8 and for unmarked files.
	Wide encoding.Encoding
}

var markedEncodings = []Encoding{
	{"\xef\xbb\xbf", nil},
	{"\xff\xfe", unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM)},
	{"\xfe\xff", unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM)},
}

// Sniff tells from the start of a file how it is encoded, and whether it is text.
func Sniff(data []byte) (enc Encoding, isText bool) {
	head := data[:min(len(data), SniffBytes)]
	for _, marked := range markedEncodings {
		if bytes.HasPrefix(head, []byte(marked.Mark)) {
			enc = marked
		}
	}
	return enc, bytes.IndexByte(enc.Decode(head), 0) < 0
}

// Decode returns a file's text without its mark, and UTF-16 as UTF-8.
func (e Encoding) Decode(data []byte) []byte {
	if data = data[len(e.Mark):]; e.Wide != nil {
		data, _ = e.Wide.NewDecoder().Bytes(data) // it replaces what is invalid
	}
	return data
}

// Encode undoes Decode.
func (e Encoding) Encode(text string) string {
	if e.Wide != nil {
		text, _ = e.Wide.NewEncoder().String(text) // it replaces what is invalid
	}
	return e.Mark + text
}

// EndsLinesWithCR tells from the start of a text whether lone CRs end its lines.
func EndsLinesWithCR(head string) bool {
	return !strings.Contains(head, "\n") && strings.Contains(strings.TrimSuffix(head, "\r"), "\r")
}

// Spell quotes a name that would otherwise break a listing's lines.
func Spell(name string) string {
	if strings.ContainsFunc(name, func(r rune) bool { return r < ' ' }) {
		return strconv.Quote(name)
	}
	return name
}
