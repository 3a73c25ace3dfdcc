package semantic

import (
	_ "embed"
	"sync"
	"unicode"
	"unicode/utf8"

	"github.com/blevesearch/snowballstem"
	"github.com/blevesearch/snowballstem/english"
	"github.com/cespare/xxhash/v2"
)

const (
	maxWordBytes = 32
	// familyBytes is how much of a stem it shares with its kin: resolve, resolution.
	familyBytes = 5
)

// A key names a term in the index: its family in the high half, and in the low
// half which member of that it is.
type key uint64

func keyOf(family, member string) key {
	return key(xxhash.Sum64String(family)&^0xffffffff | xxhash.Sum64String(member)>>32)
}

func (k key) family() uint32 { return uint32(k >> 32) }

func stemKey(stem string) key { return keyOf(stem[:min(len(stem), familyBytes)], stem) }

func stemOf(word string) string {
	env := snowballstem.NewEnv(word)
	english.Stem(env)
	return env.Current()
}

//go:embed stopwords.txt
var stopwordsFile string

var stopwords = sync.OnceValue(func() map[string]bool {
	set := map[string]bool{}
	for row := range rows(stopwordsFile) {
		for _, word := range row {
			set[word] = true
		}
	}
	return set
})

type class uint8

const (
	other class = iota
	lower
	upper
	digit
	// ideograph is of a script without spaces, where each rune counts as a word.
	ideograph
	beyondASCII
)

var classes = func() (table [256]class) {
	for b := range table {
		if table[b] = beyondASCII; b < utf8.RuneSelf {
			table[b] = classOf(rune(b))
		}
	}
	return table
}()

func classOf(r rune) class {
	switch {
	case '0' <= r && r <= '9':
		return digit
	case unicode.IsUpper(r):
		return upper
	case r >= utf8.RuneSelf && unicode.In(r, unicode.Han, unicode.Hiragana, unicode.Katakana):
		return ideograph
	case unicode.IsLetter(r) || unicode.IsMark(r):
		return lower
	}
	return other
}

// classAt returns other at the end of the text.
func classAt(text []byte, at int) (c class, width int) {
	if at >= len(text) {
		return other, 0
	}
	if c := classes[text[at]]; c != beyondASCII {
		return c, 1
	}
	r, width := utf8.DecodeRune(text[at:])
	return classOf(r), width
}

func skip(text []byte, at int, run class) int {
	for {
		for at < len(text) && classes[text[at]] == run {
			at++
		}
		c, width := classAt(text, at)
		if c != run || width == 0 {
			return at
		}
		at += width
	}
}

// nextPart returns the first word or number from a position on, or an empty range.
// Identifiers come apart: parseHTTP2URLs has the parts parse, HTTP2 and URLs.
func nextPart(text []byte, at int) (start, end int) {
	start = skip(text, at, other)
	first, width := classAt(text, start)
	switch end = start + width; first {
	case other, ideograph:
		return start, end
	case digit:
		for c := digit; c == digit || c == lower || c == upper; c, _ = classAt(text, end) {
			end = skip(text, end, c) // a literal such as 0x1F is one part
		}
		return start, end
	case upper:
		if capitals := skip(text, start, upper); capitals > end {
			end = afterCapitals(text, capitals)
			break
		}
		fallthrough
	default:
		end = skip(text, end, lower)
	}
	return start, skip(text, end, digit)
}

// afterCapitals gives the last of several capitals to a word that follows them.
func afterCapitals(text []byte, end int) int {
	switch rest := skip(text, end, lower); {
	case rest == end, rest == end+1 && text[end] == 's':
		return rest
	default:
		_, width := utf8.DecodeLastRune(text[:end])
		return end - width
	}
}

// isWord leaves out single letters, and numbers but for such as 404 and 8601.
func isWord(part []byte) bool {
	if classes[part[0]] == digit {
		return (len(part) == 3 || len(part) == 4) && skip(part, 0, digit) == len(part)
	}
	return len(part) > 1 && len(part) <= maxWordBytes
}

// eachWord calls visit with the words of a text, as they are written.
func eachWord(text []byte, visit func(word []byte)) {
	for start, end := nextPart(text, 0); start < end; start, end = nextPart(text, end) {
		if isWord(text[start:end]) {
			visit(text[start:end])
		}
	}
}
