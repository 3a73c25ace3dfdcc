package terminal

import (
	"bytes"
	"strconv"
	"unicode/utf8"
)

const escape = 0x1b

// clean appends text as a terminal would leave it: without escape codes, and
// with only the last of the versions of a line that were drawn over each other.
// It also says how many lines before text are being drawn again.
func clean(out, text []byte) (_ []byte, redrawn int) {
	if !hasControls(text) {
		return append(out, text...), 0
	}
	lineStart, returned, moved := len(out), false, false
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == '\n':
			out, returned = append(out, c), false
			lineStart = len(out)
		case c == '\r':
			returned = true
		case c == '\b':
			_, size := utf8.DecodeLastRune(out[lineStart:])
			out = out[:len(out)-size]
		case c == escape:
			code := text[i : i+escapeLength(text[i:])]
			returned = returned || string(code) == "\x1b[G" || string(code) == "\x1b[1G" || string(code) == "\x1b[0G"
			up, erased := linesUp(code, text[i+len(code):])
			if moved = moved || up > 0 && !erased; moved { // where the cursor is, is no longer known
				up = 0
			}
			for range up {
				if lineStart == 0 {
					redrawn++
				}
				lineStart = lastLineStart(out[:lineStart])
				out = out[:lineStart]
			}
			i += len(code) - 1
		case c == 0: // it separates names in the output of -z and -print0
			out = append(out, `\0`...)
		case c >= ' ' && c != 0x7f || c == '\t':
			if returned {
				out, returned = out[:lineStart], false
			}
			out = append(out, c)
		}
	}
	return out, redrawn
}

// linesUp returns how far an escape code moves the cursor up, and whether what
// follows erases all those lines. Otherwise they may stay on the screen.
func linesUp(code, rest []byte) (lines int, erased bool) {
	const screenLines = 100
	count, isCSI := bytes.CutPrefix(code, []byte("\x1b["))
	if !isCSI || !bytes.HasSuffix(count, []byte("A")) && !bytes.HasSuffix(count, []byte("F")) {
		return 0, false
	}
	lines, _ = strconv.Atoi(string(count[:len(count)-1]))
	lines = min(max(1, lines), screenLines)
	erases := func(how string) bool {
		return bytes.HasPrefix(bytes.TrimPrefix(rest, []byte("\r")), []byte("\x1b["+how))
	}
	return lines, erases("J") || erases("0J") || lines == 1 && (erases("2K") || erases("K"))
}

// lastLineStart returns where the last line of a text of whole lines starts.
func lastLineStart(text []byte) int { return bytes.LastIndexByte(text[:max(0, len(text)-1)], '\n') + 1 }

func hasControls(text []byte) bool {
	for _, c := range text {
		if c < ' ' && c != '\n' && c != '\t' {
			return true
		}
	}
	return false
}

// escapeLength measures the ECMA-48 sequence that text starts with. None is
// taken to reach past the end of its line.
func escapeLength(text []byte) int {
	if end := bytes.IndexByte(text[:min(len(text), 4096)], '\n'); end >= 0 {
		text = text[:end]
	}
	if len(text) < 2 {
		return len(text)
	}
	first, last := 1, byte('0')
	switch text[1] {
	case ']', 'P', 'X', '^', '_': // a string, up to BEL or ESC \
		for i := 2; i < len(text); i++ {
			if text[i] == '\a' || text[i-1] == escape {
				return i + 1
			}
		}
		return len(text)
	case '[':
		first, last = 2, '@'
	}
	for i := first; i < len(text); i++ {
		if text[i] >= last {
			return i + 1
		}
	}
	return len(text)
}
