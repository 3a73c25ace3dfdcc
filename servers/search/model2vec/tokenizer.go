package model2vec

import (
	"errors"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/segmentio/encoding/json"
	"golang.org/x/text/unicode/norm"
)

// A tokenizer is BERT's: WordPiece on the words and punctuation of a text. It does
// not look for a model's added tokens, which are phrases and special marks.
type tokenizer struct {
	vocabulary map[string]int32
	// size is 1 more than the highest token.
	size         int
	prefix       string
	maxWordRunes int
	lowerCase    bool
	stripAccents bool
}

func parseTokenizer(data []byte) (*tokenizer, error) {
	var file struct {
		Normalizer struct {
			Type         string
			Lowercase    *bool
			StripAccents *bool `json:"strip_accents"`
		}
		Model struct {
			Type         string
			Prefix       string `json:"continuing_subword_prefix"`
			MaxWordRunes int    `json:"max_input_chars_per_word"`
			Vocab        json.RawMessage
		}
	}
	if err := json.Unmarshal(data, &file); err != nil {
		return nil, errors.New("it is not valid JSON")
	}
	t := &tokenizer{prefix: file.Model.Prefix, maxWordRunes: file.Model.MaxWordRunes}
	if file.Model.Type != "WordPiece" || json.Unmarshal(file.Model.Vocab, &t.vocabulary) != nil {
		return nil, errors.New("only WordPiece tokenizers are supported")
	}
	for _, token := range t.vocabulary {
		if t.size = max(t.size, int(token)+1); token < 0 || int(token) > 2*len(t.vocabulary) {
			return nil, errors.New("its tokens are not numbered in order")
		}
	}
	t.lowerCase = file.Normalizer.Lowercase == nil || *file.Normalizer.Lowercase
	if t.stripAccents = t.lowerCase; file.Normalizer.StripAccents != nil {
		t.stripAccents = *file.Normalizer.StripAccents
	}
	return t, nil
}

// Tokens leaves out the words that the model cannot spell.
func (t *tokenizer) Tokens(text string) (tokens []int32) {
	for word := range strings.FieldsSeq(t.normalise(text)) {
		tokens = t.appendPieces(tokens, word)
	}
	return tokens
}

// normalise also puts spaces around each rune that is a word by itself.
func (t *tokenizer) normalise(text string) string {
	if t.stripAccents {
		text = norm.NFD.String(text)
	}
	var out strings.Builder
	for _, r := range text {
		if t.lowerCase {
			r = unicode.ToLower(r)
		}
		switch {
		case 'a' <= r && r <= 'z', r == '\t', r == '\n', r == '\r':
			out.WriteRune(r)
		case r == utf8.RuneError, unicode.Is(unicode.C, r), t.stripAccents && unicode.Is(unicode.Mn, r):
		case unicode.IsPunct(r), r < utf8.RuneSelf && unicode.IsSymbol(r), unicode.Is(unicode.Han, r) && unicode.Is(unicode.Lo, r):
			out.WriteString(" " + string(r) + " ")
		default:
			out.WriteRune(r)
		}
	}
	return out.String()
}

// appendPieces takes the longest known piece each time.
func (t *tokenizer) appendPieces(tokens []int32, word string) []int32 {
	if utf8.RuneCountInString(word) > t.maxWordRunes {
		return tokens
	}
	before := len(tokens)
	for rest, start := word, 0; start < len(rest); start = len(t.prefix) {
		end := len(rest)
		token, known := t.vocabulary[rest]
		for !known {
			if end--; end == start {
				return tokens[:before]
			}
			token, known = t.vocabulary[rest[:end]]
		}
		tokens, rest = append(tokens, token), t.prefix+rest[end:]
	}
	return tokens
}
