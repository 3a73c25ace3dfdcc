package cli

import (
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Printable spells out the characters with which text could steer a terminal
// or hide a part of itself from the person who reads it.
func Printable(text string) string {
	var out strings.Builder
	for _, r := range strings.ReplaceAll(text, "\r\n", "\n") {
		if r != '\n' && r != '\t' && (unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r)) {
			out.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		} else {
			out.WriteRune(r)
		}
	}
	return out.String()
}

// OneLine shortens text to a single line of about limit bytes.
func OneLine(text string, limit int) string {
	head := Prefix(text, 4*limit)
	line := strings.Join(strings.Fields(head), " ")
	if len(line) > limit || len(head) < len(text) {
		return Prefix(line, limit) + "…"
	}
	return line
}

// Prefix returns at most the first limit bytes of text, in whole characters.
func Prefix(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	for back := 1; back < utf8.UTFMax && limit > 0 && !utf8.RuneStart(text[limit]); back++ {
		limit--
	}
	return text[:limit]
}

// Count writes a number with its regular English noun: "1 file", "2 files".
func Count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return strconv.Itoa(n) + " " + noun
}
