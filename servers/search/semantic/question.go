package semantic

import (
	"regexp"
	"slices"
	"strings"
	"sync"

	"cinch/servers/search/model2vec"
)

const (
	maxTerms       = 32
	maxIdentifiers = 8
)

// A Question is a query, taken apart.
type Question struct {
	terms []questionTerm
	pairs []uint64
	// identifiers are spelt like names in code. plainWords might be names as well.
	identifiers, plainWords []string
	// isName means that the whole query is one name, perhaps a qualified one.
	isName bool
	// excused holds the roles that the question asks for.
	excused [roleCount]bool
	model   *model2vec.Model
	vector  []float32
}

type questionTerm struct {
	word, stem string
	key        key
}

var identifierPattern = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`[\pL\pM\pN_]+`) })

// Ask reads a query. It returns nil if that has nothing to search for. model may be nil.
func Ask(query string, model *model2vec.Model) *Question {
	tokens := identifierPattern().FindAllString(query, -1)
	q := &Question{isName: len(strings.Fields(query)) == 1, model: model}
	if q.read(tokens, q.isName); len(q.terms) == 0 {
		q.read(tokens, true)
	}
	if q.isName && len(tokens) > 0 {
		q.identifiers, q.plainWords = tokens[len(tokens)-1:], nil
	}
	if len(q.terms)+len(q.identifiers) == 0 {
		return nil
	}
	q.identifiers, q.plainWords = q.identifiers[:min(len(q.identifiers), maxIdentifiers)], q.plainWords[:min(len(q.plainWords), maxTerms)]
	var words []string
	for _, t := range q.terms {
		words = append(words, t.word)
	}
	for r, lists := range roleLists() {
		q.excused[r] = slices.ContainsFunc(lists["cues"], func(cue string) bool { return slices.Contains(words, cue) })
	}
	if model != nil {
		q.vector = model.Embed(strings.Join(words, " "))
	}
	return q
}

func (q *Question) read(tokens []string, keepStopwords bool) {
	var previous key
	for _, token := range tokens {
		words := wordsOf(token)
		switch {
		case len(words) > 1:
			q.identifiers = append(q.identifiers, token)
		case len(words) == 0 || stopwords()[words[0]] && !keepStopwords:
			continue
		default:
			q.plainWords = append(q.plainWords, token)
		}
		for _, word := range words {
			stem := stemOf(word)
			t := questionTerm{word, stem, stemKey(stem)}
			if len(q.terms) == maxTerms {
				return
			}
			if !slices.ContainsFunc(q.terms, func(other questionTerm) bool { return other.key == t.key }) {
				q.terms = append(q.terms, t)
			}
			if !stopwords()[word] {
				if previous != 0 {
					q.pairs = append(q.pairs, pairOf(previous, t.key))
				}
				previous = t.key
			}
		}
	}
}

// wordsOf returns a text's words in lower case.
func wordsOf(text string) (words []string) {
	eachWord([]byte(text), func(word []byte) { words = append(words, strings.ToLower(string(word))) })
	return words
}

// Mentions returns a bit for each of the question's terms that a line has, and where
// the first stands.
func (q *Question) Mentions(line []byte) (terms uint32, first int) {
	eachWord(line, func(word []byte) {
		if terms == 0 {
			first = cap(line) - cap(word)
		}
		for i, t := range q.terms {
			kin := t.stem[:min(len(t.stem), familyBytes)]
			if len(word) >= len(kin) && strings.EqualFold(string(word[:len(kin)]), kin) || strings.EqualFold(string(word), t.word) {
				terms |= 1 << i
			}
		}
	})
	return terms, first * int(bitIf(terms != 0))
}
