package symbols

import (
	_ "embed"
	"path/filepath"
	"strings"
	"sync"
)

//go:embed languages.txt
var descriptions string

// A language is a compiled section of languages.txt, which explains the settings.
type language struct {
	layout                            string
	preprocessor, skimsBodies, commas bool

	classes  [256]byteClass
	literals [256][]*literal
	prologue *literal
	// keywords is a hash table. Reserved words have the ids below firstSoft.
	keywords               [256][]keyword
	firstSoft, nextKeyword tokenID

	defines         map[string][]string
	continues, ends tokenSet
	attribute       *node
	rules           map[string]*node
}

type keyword struct {
	text string
	id   tokenID
}

type byteClass uint8

const (
	letter byteClass = 1 << iota
	lowerCase
	startsWord
	// stopsSkim marks the bytes that matter in a body that holds no symbols.
	stopsSkim
)

// languageOf returns nil for an unknown language.
func languageOf(path string) func() *language {
	name := strings.ToLower(filepath.Base(path))
	if load := languages()[name]; load != nil {
		return load
	}
	return languages()[filepath.Ext(name)]
}

// languages maps extensions and file names to languages, each compiled on first use.
var languages = sync.OnceValue(func() map[string]func() *language {
	byFile, sections := map[string]func() *language{}, map[string][]string{}
	var section string
	for line := range strings.Lines(strings.ReplaceAll(descriptions, "\n\t\t", " ")) {
		switch setting, rest, _ := strings.Cut(strings.TrimSpace(line), " "); setting {
		case "", "#":
		case "section":
			section = rest
		case "include":
			sections[section] = append(sections[section], sections[rest]...)
		case "files":
			name := section
			load := sync.OnceValue(func() *language { return compile(sections["common"], sections[name]) })
			for file := range strings.FieldsSeq(rest) {
				byFile[file] = load
			}
		default:
			sections[section] = append(sections[section], line)
		}
	}
	return byFile
})

// compile panics on a malformed description.
func compile(common, own []string) *language {
	lang := &language{
		firstSoft: firstKeyword, nextKeyword: firstKeyword,
		defines: map[string][]string{}, rules: map[string]*node{},
	}
	for c := range lang.classes {
		switch {
		case 'a' <= c && c <= 'z' || c >= 0x80:
			lang.classes[c] = letter | startsWord | lowerCase
		case 'A' <= c && c <= 'Z' || '0' <= c && c <= '9' || c == '_':
			lang.classes[c] = letter | startsWord
		}
	}
	lang.classify(`{}#"'/`, stopsSkim)
	for _, lines := range [][]string{common, own} {
		for _, line := range lines {
			fields := strings.Fields(line)
			lang.set(fields[0], fields[1:])
		}
	}
	for _, root := range lang.rules {
		root.prepare()
	}
	lang.attribute.prepare()
	return lang
}

func (lang *language) set(setting string, values []string) {
	switch setting {
	case "layout":
		lang.layout = values[0]
	case "preprocessor":
		lang.preprocessor = true
	case "skim":
		lang.skimsBodies = true
	case "commas":
		lang.commas = true
	case "letters":
		lang.classify(values[0], letter|startsWord)
	case "suffixes":
		lang.classify(values[0], letter)
	case "comment", "string":
		lang.addLiteral(setting == "comment", values[0], values[1], values[2:])
	case "reserved":
		lang.setOf(strings.Join(values, "|"))
		lang.firstSoft = lang.nextKeyword
	case "continues":
		lang.continues = lang.setOf(strings.Join(values, "|"))
	case "ends":
		lang.ends = lang.setOf(strings.Join(values, "|"))
	case "define":
		lang.defines[values[0]] = values[1:]
	case "attribute":
		lang.attribute = lang.compilePattern("", values)
	case "rule":
		rule := lang.compilePattern(Kind(values[0]), values[2:])
		for context := range strings.SplitSeq(values[1], ",") {
			lang.rules[context] = either(lang.rules[context], rule)
		}
	default:
		panic("symbols: unknown setting " + setting)
	}
}

func (lang *language) classify(chars string, class byteClass) {
	for _, c := range []byte(chars) {
		lang.classes[c] |= class
	}
}

func keywordHash(word []byte) byte { return word[0]*31 + word[len(word)-1]*7 + byte(len(word)) }

// keyword returns 0 for a word that no pattern mentions.
func (lang *language) keyword(word []byte) tokenID {
	for _, k := range lang.keywords[keywordHash(word)] {
		if k.text == string(word) {
			return k.id
		}
	}
	return 0
}

func (lang *language) intern(word string) tokenID {
	if lang.keyword([]byte(word)) == 0 {
		bucket := &lang.keywords[keywordHash([]byte(word))]
		*bucket = append(*bucket, keyword{word, lang.nextKeyword})
		lang.nextKeyword++
	}
	return lang.keyword([]byte(word))
}
