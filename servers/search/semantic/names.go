package semantic

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"cinch/servers/search/symbols"
)

// A file of over bulkBytes has its names in a list of their own, which in the Linux
// kernel has most names. Past maxBulkRead, those lists are read only as a last resort.
const bulkBytes, maxBulkRead = 512 << 10, 16 << 20

// A list of names has a line for each definition: these control characters, which
// carry four bits each and which no query matches, and then the name in humps.
const (
	standingAt = iota
	spellingAt
	ownerAt
	headerBytes = ownerAt + len(ownerHash{})

	nibbleMark = 0x10
)

func (b *builder) addNames(defined []symbols.Symbol, fileBytes int) {
	list := &b.names
	if fileBytes > bulkBytes {
		list = &b.bulkNames
	}
	for _, symbol := range defined {
		*list = appendName(*list, symbol)
	}
}

func appendName(list []byte, symbol symbols.Symbol) []byte {
	owner := ownerMark(symbol.Owner)
	list = append(list, nibbleMark|standingOf(symbol), spellingMark(symbol.Name), owner[0], owner[1], owner[2], owner[3])
	return append(appendHumps(list, symbol.Name), '\n')
}

// standingOf is lowest for what a search by name most likely wants.
func standingOf(symbol symbols.Symbol) byte {
	switch kind := symbol.Kind; {
	case kind == symbols.Heading:
		return 5
	case symbol.Declaration || kind == symbols.Impl:
		return 4
	case kind.IsType():
		return 0
	case kind.IsCallable():
		return 1
	case kind == symbols.Macro || kind == symbols.Module:
		return 2
	}
	return 3
}

func spellingMark(name string) byte { return nibbleMark | byte(keyOf("", name))&0x0f }

type ownerHash [4]byte

func ownerMark(owner string) (mark ownerHash) {
	hash := keyOf("", foldName(owner))
	for i := range mark {
		mark[i] = nibbleMark | byte(hash>>(4*i))&0x0f
	}
	return mark
}

func isSeparator(r rune) bool { return r == '_' || r == '-' || r == '$' || r == '#' || r <= ' ' }

// foldName drops what differs between naming conventions.
func foldName(name string) string {
	return strings.Map(func(r rune) rune {
		if isSeparator(r) {
			return -1
		}
		return unicode.ToLower(r)
	}, name)
}

// appendHumps is like foldName, but starts each part with a capital: GetHttpUrl.
func appendHumps(humps []byte, name string) []byte {
	text := []byte(name)
	start, end := nextPart(text, 0)
	for at, r := range name {
		if at >= end {
			start, end = nextPart(text, at)
		}
		switch {
		case isSeparator(r):
		case at == start:
			humps = utf8.AppendRune(humps, unicode.ToUpper(r))
		default:
			humps = utf8.AppendRune(humps, unicode.ToLower(r))
		}
	}
	return humps
}
