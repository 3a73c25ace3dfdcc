package lsp

import (
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf16"

	"pgregory.net/rapid"

	"cinch/internal/seeded"
	"cinch/servers/lsp/langserver"
)

func TestParseSymbol(t *testing.T) {
	for text, want := range map[string]symbolName{
		"Open": {"", "Open"}, " größe ": {"", "größe"}, "$scope": {"", "$scope"}, "func Open(path string)": {"", "Open"},
		"Store.get": {"Store", "get"}, "a::Store::get()": {"Store", "get"}, "Store#get": {"Store", "get"}, "p->next": {"p", "next"},
		"(*Store).Get": {"Store", "Get"}, "func (s *Store) Get(key string)": {"Store", "Get"}, "Map<K, List<V>>.get": {"Map", "get"},
		"class Store": {"", "Store"}, "println!": {"", "println"}, "()": {}, "": {},
		"#p": {"", "#p"}, "this.#p": {"this", "#p"}, "static #p": {"", "#p"},
	} {
		if got, err := parseSymbol(text); got != want || (err != nil) != (want.word == "") {
			t.Errorf("%q gave %v, %v", text, got, err)
		}
	}
}

func FuzzSymbol(f *testing.F) {
	f.Add("func (s *Store[T]) Get(key string)")
	f.Fuzz(func(t *testing.T, text string) {
		if got, err := parseSymbol(text); err == nil && !mentions(got.word, got.word) {
			t.Errorf("%q gave %v, which cannot be found", text, got)
		}
	})
}

func TestCandidatesArePositionsOfTheName(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		text := &langserver.Text{Content: seeded.Join([]string{" né ", "(né)", "xné", "né_", "😀", "é", "\t", "\n", "\r\n"}, 0, 30).Draw(t, "text")}
		found := candidates("", text, "né")
		if want := strings.Count(text.Content, " né ") + strings.Count(text.Content, "(né)"); len(found) < want {
			t.Fatalf("found %v, want at least %d", found, want)
		}
		for _, at := range found {
			units := utf16.Encode([]rune(strings.Split(text.Content, "\n")[at.Line]))
			before, rest := string(utf16.Decode(units[:at.Character])), string(utf16.Decode(units[at.Character:]))
			if !strings.HasPrefix(rest, "né") || strings.HasPrefix(rest, "né_") || strings.HasSuffix(before, "x") || text.Before(at.Position) != before {
				t.Fatalf("%v is between %q and %q", at, before, rest)
			}
		}
	})
}

func TestImportLines(t *testing.T) {
	for content, want := range map[string]bool{
		"} from './store'": true, `#include "store.h"`: true, "x\nimport a.store": true, "store = 1\nimport os": false, "import restore": false,
		"from .. import f": true, "import {f} from '../'": true, `require("../index.js")`: true, "from . import f": false,
	} {
		if mentions(importLines("/p/store/sub/user", content), "store") != want {
			t.Errorf("%q: want %t", content, want)
		}
	}
	if moduleOf("/p/store.d.ts") != "store" || moduleOf("/p/store/__init__.py") != "store" {
		t.Error("a module is misnamed")
	}
	if got := nearestFirst([]string{"a", "b", "d", "e", "f"}, "c"); !slices.Equal(got, []string{"d", "b", "e", "a", "f"}) {
		t.Errorf("nearest first: %v", got)
	}
}

func TestRemindersDifferAndEnd(t *testing.T) {
	var d delay
	var said []string
	now := time.Now()
	for generation := 1; generation <= 2; generation++ {
		for round := range maxReminders + 3 {
			d.follow(generation)
			now = now.Add(newsTimeout)
			lines := d.remind("server", "a file", now)
			if (len(lines) > 0) != (round < maxReminders) || round < maxReminders-1 && slices.Contains(said, lines[0]) {
				t.Fatalf("round %d gave %q after %q", round, lines, said)
			}
			said = append(said, lines...)
		}
	}
}

func TestLiteralsInMessages(t *testing.T) {
	const guarded = "K = 'top secret'\nL = `line\nbreak`"
	for message, want := range map[string]bool{
		`Type "Literal['top secret']" is not "int"`: true, `Type '"top secret"' is not 'number'`: true, `K (constant "top s...")`: true,
		`constant "line\nbreak"`: true, `"top" is not "K"`: false, "no quotes": false,
	} {
		if slices.ContainsFunc(quotedIn(message), func(literal string) bool { return holdsLiteral(guarded, literal) }) != want {
			t.Errorf("%s: want %t", message, want)
		}
	}
}
