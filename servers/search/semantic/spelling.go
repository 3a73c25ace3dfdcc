package semantic

import (
	"regexp"
	"slices"
	"strings"
	"sync"
)

const maxLookups = 8

// keywords may open a definition that is quoted as a query.
var keywords = strings.Fields(`abstract async class const def defmodule defp enum export fn fun func function impl interface let
	macro method module object private protocol pub public record static struct trait type val var void`)

var spellings = sync.OnceValue(func() (p struct{ receiver, operator, decoration, qualified *regexp.Regexp }) {
	const word, separator = `[\pL\pN_$]+`, `(?:\.|::|#|->|\\)`
	p.receiver = regexp.MustCompile(`^(?:func\s*)?\((?:\w+\s+)?\*?(\w+)(?:\[.*?\])?\)[\s.]*`)
	p.operator = regexp.MustCompile(`^(?:(` + word + `)` + separator + `)?(operator\s*[^\pL\pN\s_]+|[-+*/%<>=!~&^@\[\]]+)$`)
	p.decoration = regexp.MustCompile(`\.\*|\\b|<[^<>]*>|[(<].*|/\d+$|[*^"'` + "`" + `]|[$.:{;]+$`)
	p.qualified = regexp.MustCompile(`^(?:(?:\S*` + separator + `)?(` + word + `)` + separator + `)?[$#]?(.+)$`)
	return p
})

// Lookups reads a query as people write one: with keywords, a receiver, type arguments,
// parameters or wildcards, and several names separated by | or commas.
func Lookups(query string) (lookups []*Lookup) {
	p := spellings()
	add := func(owner, name string) {
		if l := newLookup(owner, name); l != nil && len(lookups) < maxLookups {
			lookups = append(lookups, l)
		}
	}
	query = p.receiver.ReplaceAllString(strings.TrimSpace(query), "$1.")
	if parts := p.operator.FindStringSubmatch(query); parts != nil {
		add(parts[1], parts[2])
		return lookups
	}
	if strings.HasPrefix(query, "(") {
		query = strings.Trim(query, "()")
	}
	for one := range strings.FieldsFuncSeq(p.decoration.ReplaceAllString(query, ""), func(r rune) bool { return r == '|' || r == ',' }) {
		words := strings.Fields(one)
		for isQuoted := false; len(words) > 1; isQuoted = true {
			if !slices.Contains(keywords, words[0]) {
				if at := slices.Index(words, "for"); isQuoted { // impl Trait for Type
					words = words[min(at+1, len(words)-1):][:1]
				}
				break
			}
			words = words[1:]
		}
		if parts := p.qualified.FindStringSubmatch(strings.Join(words, " ")); parts != nil {
			if add(parts[1], parts[2]); strings.HasSuffix(parts[2], "!") { // a Ruby method, or a Rust macro
				add(parts[1], strings.TrimSuffix(parts[2], "!"))
			}
		}
	}
	return lookups
}
