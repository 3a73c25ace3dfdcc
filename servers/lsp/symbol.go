package lsp

import (
	"context"
	"errors"
	"path/filepath"
	"slices"
	"strings"

	"cinch/servers/lsp/langserver"
)

const (
	// maxCandidates is how many of a name's occurrences in a file are looked at.
	maxCandidates = 300
	// maxProbes is how many of those with one definition may turn out to be no code.
	maxProbes  = 10
	maxSymbols = 5
)

// A symbolName is a name as a model writes it, such as "Store.get", "func (s *Store) Get()" or "ns::Vec<T>".
type symbolName struct{ qualifier, word string }

func parseSymbol(text string) (symbolName, error) {
	// Parameters and type arguments follow a name directly. A receiver does not.
	var kept []rune
	depth := 0
	for _, r := range text {
		switch opens := strings.ContainsRune("(<[", r); {
		case opens && (depth > 0 || len(kept) > 0 && isNamePart(kept[len(kept)-1])):
			depth++
		case depth > 0 && strings.ContainsRune(")>]", r):
			depth--
		case depth == 0:
			kept = append(kept, r)
		}
	}
	text = string(kept)
	words := strings.FieldsFunc(text, func(r rune) bool { return !isNamePart(r) })
	if len(words) == 0 {
		return symbolName{}, errors.New("symbol must be a name, such as Open or Store.get")
	}
	symbol := symbolName{word: words[len(words)-1]}
	// A # belongs to a private name of JavaScript, unless it follows a type as in Store#get.
	if before, ok := strings.CutSuffix(text[:strings.LastIndex(text, symbol.word)], "#"); ok && strings.TrimRightFunc(before, isNamePart) == before {
		symbol.word = "#" + symbol.word
	}
	if len(words) > 1 {
		qualifier := words[len(words)-2]
		if before := text[:strings.LastIndex(text, symbol.word)]; !strings.HasSuffix(strings.TrimSpace(before), qualifier) { // else a keyword or type
			symbol.qualifier = qualifier
		}
	}
	return symbol, nil
}

// candidates returns where a name stands in a file, be it in code or not.
func candidates(path string, text *langserver.Text, name string) (found []langserver.Location) {
	var at langserver.Position
	last := 0
	for offset := range occurrences(text.Content, name) {
		between := text.Content[last:offset]
		if i := strings.LastIndexByte(between, '\n'); i >= 0 {
			at, between = langserver.Position{Line: at.Line + strings.Count(between, "\n")}, between[i+1:]
		}
		at.Character, last = at.Character+langserver.Units(between), offset
		found = append(found, langserver.Location{Path: path, Position: at})
	}
	return found
}

// A symbol is one of the things that a name stands for in a file.
type symbol struct {
	// places are the candidates that lead to the definitions.
	places                                   []langserver.Location
	definitions, implementations, references []langserver.Location
}

// A resolver has a server tell symbols apart, and tell code from comments and strings.
type resolver struct {
	*view
	server *langserver.Server
}

// find takes a refusal for an empty answer, which is how some servers say that there is no name at a place.
func (r resolver) find(ctx context.Context, relation langserver.Relation, at langserver.Location) ([]langserver.Location, error) {
	found, err := r.server.Find(ctx, relation, at)
	if _, refused := errors.AsType[*langserver.Refusal](err); refused {
		return nil, nil
	}
	return found, err
}

// group sorts candidates by their definitions. Those that have none come last, as one.
func (r resolver) group(ctx context.Context, places []langserver.Location) (symbols []*symbol, err error) {
	undefined := &symbol{}
	for _, place := range places {
		definitions, err := r.find(ctx, langserver.Definitions, place)
		if err != nil {
			return nil, err
		}
		switch i := slices.IndexFunc(symbols, func(s *symbol) bool { return slices.Equal(s.definitions, definitions) }); {
		case len(definitions) == 0:
			undefined.places = append(undefined.places, place)
		case i < 0:
			symbols = append(symbols, &symbol{places: []langserver.Location{place}, definitions: definitions})
		default:
			symbols[i].places = append(symbols[i].places, place)
		}
	}
	return append(symbols, undefined), nil
}

// qualified keeps the symbols that are written after a qualifier or defined
// inside it; failing those, the ones in a file or folder of its name.
func (r resolver) qualified(ctx context.Context, symbols []*symbol, qualifier string) []*symbol {
	var inside, nearby []*symbol
	for _, s := range symbols {
		var names, paths []string
		for _, place := range s.places {
			before := r.text(place.Path).Before(place.Position)
			if written := strings.TrimRight(before, ".:->?"); written != before {
				names = append(names, written[len(strings.TrimRightFunc(written, isNamePart)):])
			}
		}
		for _, definition := range s.definitions {
			if r.sees(definition.Path) == content && r.server.Diagnostics != langserver.Project {
				_, _ = r.server.Open(definition.Path) // without it, there are no names
			}
			enclosing, _ := r.server.Enclosing(ctx, definition)
			names, paths = append(names, enclosing...), append(paths, filepath.Base(filepath.Dir(definition.Path)), filepath.Base(definition.Path))
		}
		switch {
		case len(s.definitions) == 0:
		case mentions(strings.Join(names, " "), qualifier):
			inside = append(inside, s)
		case mentions(strings.Join(paths, " "), qualifier):
			nearby = append(nearby, s)
		}
	}
	if len(inside) > 0 {
		return inside
	}
	return nearby
}

// complete finds the usages of the first symbols, and returns the rest as they are.
func (r resolver) complete(ctx context.Context, symbols []*symbol) (done, rest []*symbol, err error) {
	for ; len(symbols) > 0 && len(done) < maxSymbols; symbols = symbols[1:] {
		s := symbols[0]
		if err := r.findUsages(ctx, s); err != nil {
			return nil, nil, err
		}
		// Asked at a definition, clangd names the declaration.
		if i := slices.IndexFunc(done, s.isSame); i >= 0 {
			done[i].definitions = append(done[i].definitions, s.definitions...)
		} else if len(s.references) > 0 {
			done = append(done, s)
		}
	}
	return done, slices.DeleteFunc(symbols, func(s *symbol) bool { return len(s.definitions) == 0 }), nil
}

func (s *symbol) isSame(other *symbol) bool {
	return slices.Equal(s.references, other.references) && slices.Equal(s.implementations, other.implementations)
}

// findUsages takes a place for code only if it is among its own usages. Servers
// also find definitions for words in comments, and for the strings of imports.
func (r resolver) findUsages(ctx context.Context, s *symbol) (err error) {
	probes := s.places
	if len(probes) > maxProbes {
		probes = slices.Concat(probes[:maxProbes/2], probes[len(probes)-maxProbes/2:])
	}
	for _, place := range probes {
		references, err := r.find(ctx, langserver.References, place)
		if err != nil {
			return err
		}
		if r.isAmong(place, references) || r.isAmong(place, s.definitions) {
			s.references = append(references, s.definitions...)
			slices.SortFunc(s.references, langserver.Location.Compare)
			s.references = slices.Compact(s.references)
			s.implementations, err = r.find(ctx, langserver.Implementations, place)
			return err
		}
	}
	return nil
}

// isAmong allows for a mark that a server counts as part of the name.
func (r resolver) isAmong(place langserver.Location, usages []langserver.Location) bool {
	before := r.text(place.Path).Before(place.Position)
	return slices.ContainsFunc([]string{"", "#", "r#"}, func(mark string) bool {
		start := place
		start.Character -= len(mark)
		return strings.HasSuffix(before, mark) && slices.Contains(usages, start)
	})
}
