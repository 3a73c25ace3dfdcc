package text

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"
)

// plainRune returns the plain spelling of text's first character, and its size.
func plainRune(text string) (plain string, size int) {
	r, size := utf8.DecodeRuneInString(text)
	switch {
	case r < utf8.RuneSelf || r == utf8.RuneError:
		return text[:size], size
	case strings.ContainsRune("‘’‚‛", r):
		return "'", size
	case strings.ContainsRune("“”„‟", r):
		return `"`, size
	case r >= '‐' && r <= '―' || r == '−':
		return "-", size
	case r == '…':
		return "...", size
	case unicode.Is(unicode.Zs, r):
		return " ", size
	}
	return norm.NFD.String(text[:size]), size
}

// A respelling is a piece of the model's line that the file spells otherwise.
type respelling struct {
	at         int
	sent, file string
}

// respellings pairs up two spellings of a line, from after their indentation.
func respellings(sent, file string) (found []respelling) {
	i, j := len(indentOf(sent)), len(indentOf(file))
	for i < len(sent) && j < len(file) {
		startI, startJ, ahead := i, j, 0
		for i == startI || ahead != 0 {
			switch {
			case ahead <= 0 && i < len(sent):
				plain, size := plainRune(sent[i:])
				i, ahead = i+size, ahead+len(plain)
			case ahead > 0 && j < len(file):
				plain, size := plainRune(file[j:])
				j, ahead = j+size, ahead-len(plain)
			default:
				return found
			}
		}
		if sent[startI:i] != file[startJ:j] && !isBlank(sent[startI:]) {
			found = append(found, respelling{startI, sent[startI:i], file[startJ:j]})
		}
	}
	return found
}

// keepSpelling gives a changed line the file's own curly quotes, dashes and
// accents wherever the change leaves their plain stand-ins in place. If it
// adds or drops such a stand-in among them, which is which is unclear, and the
// model's text stands.
func keepSpelling(old, changed, file string) string {
	prefix, suffix := 0, 0
	for prefix < min(len(old), len(changed)) && old[prefix] == changed[prefix] {
		prefix++
	}
	for suffix < min(len(old), len(changed))-prefix && old[len(old)-1-suffix] == changed[len(changed)-1-suffix] {
		suffix++
	}
	oldMiddle, newMiddle := old[prefix:len(old)-suffix], changed[prefix:len(changed)-suffix]
	var splices []splice
	for _, r := range respellings(old, file) {
		at, inMiddle := r.at, strings.Count(oldMiddle, r.sent)
		switch {
		case inMiddle > 0 && inMiddle != strings.Count(newMiddle, r.sent) && r.sent != " ":
			continue
		case r.at+len(r.sent) <= prefix:
		case r.at >= len(old)-suffix:
			at += len(changed) - len(old)
		case r.at < prefix || r.at+len(r.sent) > len(old)-suffix || inMiddle != strings.Count(newMiddle, r.sent):
			continue
		default:
			rank := strings.Count(old[prefix:r.at], r.sent)
			parts := strings.SplitN(newMiddle, r.sent, rank+2)
			at = prefix + len(newMiddle) - len(parts[len(parts)-1]) - len(r.sent)
		}
		if at >= 0 && strings.HasPrefix(changed[at:], r.sent) {
			splices = append(splices, splice{at, at + len(r.sent), r.file})
		}
	}
	if sortSplices(splices) {
		return changed
	}
	return applySplices(changed, splices)
}
