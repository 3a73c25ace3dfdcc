package semantic

import (
	"bytes"
	"cmp"
	"context"
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"

	"github.com/sourcegraph/conc/iter"

	"cinch/servers/search/match"
	"cinch/servers/search/store"
	"cinch/servers/search/symbols"
)

// A Fit is how well a definition answers a lookup. A lower one is better.
type Fit uint64

// How a name can match, from the best way to the worst.
const (
	exactly = iota
	butForStyle
	asPrefix
	asParts
	byInitials
	notAtAll
)

// A Lookup is a search for definitions by name.
type Lookup struct {
	name, owner string
	folded      []byte
	spelling    byte
	ownerMark   ownerHash
	// together finds the letters in a row. apart lets them jump to the start of a later part.
	together, apart *match.Pattern
}

var noOwner = ownerMark("")

var nameBuffers = sync.Pool{New: func() any { return new([]byte) }}

// newLookup returns nil for a name that is only separators.
func newLookup(owner, name string) *Lookup {
	l := &Lookup{owner: owner, name: name}
	if l.folded = []byte(foldName(l.name)); len(l.folded) == 0 {
		return nil
	}
	l.spelling, l.ownerMark = spellingMark(l.name), ownerMark(l.owner)
	var apart strings.Builder
	for i, r := range string(l.folded) {
		if capital := regexp.QuoteMeta(string(unicode.ToUpper(r))); i == 0 {
			apart.WriteString(capital)
		} else {
			apart.WriteString("(?:" + regexp.QuoteMeta(string(r)) + "|.*" + capital + ")")
		}
	}
	var err error
	l.together, _ = match.Compile(string(l.folded), match.Options{})
	if l.apart, err = match.Compile(apart.String(), match.Options{IsRegexp: true, CaseSensitive: true}); err != nil {
		return nil
	}
	return l
}

// way says how a line of a list of names matches, if that is not only by initials.
func (l *Lookup) way(line []byte) int {
	humps := line[headerBytes:]
	for at := 0; at+len(l.folded) <= len(humps); at++ {
		switch {
		case at > 0 && 'a' <= humps[at] && humps[at] <= 'z', humps[at] < utf8.RuneSelf && humps[at]|0x20 != l.folded[0]|0x20, !bytes.EqualFold(humps[at:at+len(l.folded)], l.folded):
		case at > 0:
			return asParts
		case len(humps) > len(l.folded):
			return asPrefix
		case line[spellingAt] == l.spelling:
			return exactly
		default:
			return butForStyle
		}
	}
	return notAtAll
}

// fit orders by the way of the match, the qualifier, the file's role, the kind of
// definition, and last the length of the name.
func (l *Lookup) fit(way int, line []byte, path string, r role) Fit {
	qualifier := 0
	if l.owner != "" && ownerHash(line[ownerAt:]) != l.ownerMark {
		// It may be a package, and then a free function is more likely meant than a method.
		qualifier = 1 + 2*int(bitIf(!strings.Contains(foldName(path), foldName(l.owner)))) + int(bitIf(ownerHash(line[ownerAt:]) != noOwner))
	}
	return Fit(max(way, butForStyle))<<48 | Fit(qualifier)<<40 | Fit(bitIf(way != exactly))<<36 | Fit(bitIf(r != source))<<32 |
		Fit(line[standingAt])<<24 | Fit(min(len(line), 1<<16))
}

// isIdeal is true of a type, function or macro in a source file that has just that name.
func (f Fit) isIdeal() bool { return f < butForStyle<<48|(nibbleMark|3)<<24 }

func (f Fit) way() int { return int(f >> 48) }

// A Lead is a definition that the index says a file has.
type Lead struct {
	Position int32
	Fit      Fit
	role     role
}

// Leads are the best matches, in order, and how many there are in all.
type Leads struct {
	Best  []Lead
	Total int
}

func compareLeads(a, b Lead) int {
	return cmp.Or(cmp.Compare(a.Fit, b.Fit), cmp.Compare(a.Position, b.Position))
}

// Leads matches names by their initials only if none matches otherwise. accept must
// be safe for concurrent use.
func (l *Lookup) Leads(ctx context.Context, view *View, root string, want int, accept func(position int32) bool) (all Leads, err error) {
	pass := func(part int, pattern *match.Pattern) {
		p := namePass{l, view, root, want, accept, part, pattern}
		var found []Leads
		found, err = iter.MapErr(view.Segments, func(bound *store.Bound[*Segment]) (Leads, error) { return p.run(ctx, *bound) })
		for _, leads := range found {
			all.Best, all.Total = append(all.Best, leads.Best...), all.Total+leads.Total
		}
		slices.SortFunc(all.Best, compareLeads)
		all.Best = all.Best[:min(len(all.Best), want)]
	}
	bulk := 0
	for _, bound := range view.Segments {
		bulk += int(bound.Content.files[len(bound.Content.files)-1].namesStart[1])
	}
	if pass(namesPart, l.together); err == nil && (bulk <= maxBulkRead || all.Total == 0 || !all.Best[0].Fit.isIdeal()) {
		pass(bulkNamesPart, l.together)
	}
	if err == nil && all.Total == 0 {
		if pass(namesPart, l.apart); err == nil && bulk <= maxBulkRead {
			pass(bulkNamesPart, l.apart)
		}
	}
	return all, err
}

// A namePass runs one pattern over one list of names in each segment.
type namePass struct {
	*Lookup
	view    *View
	root    string
	want    int
	accept  func(int32) bool
	part    int
	pattern *match.Pattern
}

func (p namePass) run(ctx context.Context, bound store.Bound[*Segment]) (leads Leads, err error) {
	buffer := nameBuffers.Get().(*[]byte)
	defer nameBuffers.Put(buffer)
	if *buffer, err = bound.Content.parts.Read(p.part, *buffer); err != nil {
		return leads, Damaged{bound}
	}
	list, files, kept := *buffer, bound.Content.files, best[Lead]{want: p.want, compare: compareLeads}
	record, isAccepted := -1, false
	for _, end := range p.pattern.NewMatcher(ctx).Lines(list) {
		before := record
		for int(files[record+1].namesStart[p.part-namesPart]) <= end {
			record++
		}
		position := bound.Positions[record]
		if record != before {
			isAccepted = position >= 0 && p.accept(position)
		}
		line, way := list[match.LineStart(list, end):end], byInitials
		if p.pattern == p.together {
			way = p.way(line)
		}
		if isAccepted && way != notAtAll {
			leads.Total++
			fit := p.fit(way, line, strings.TrimPrefix(p.view.Files[position].Path, p.root), files[record].role)
			if lead := (Lead{position, fit, files[record].role}); kept.admits(lead) {
				kept.add(lead)
			}
		}
	}
	leads.Best = kept.sorted()
	return leads, nil
}

// A Definition is a symbol that a lookup matches.
type Definition struct {
	symbols.Symbol
	Fit Fit
}

// Among returns the symbols of a file that match. lead is that file's, or else zero.
func (l *Lookup) Among(ctx context.Context, defined []symbols.Symbol, path string, lead Lead) (found []Definition) {
	var list []byte
	for _, symbol := range defined {
		list = appendName(list, symbol)
	}
	initials := l.apart.NewMatcher(ctx).Lines(list)
	end := -1
	for _, symbol := range defined {
		start := end + 1
		end = match.LineEnd(list, start)
		way := l.way(list[start:end])
		if _, ok := slices.BinarySearch(initials, end); ok {
			way = min(way, byInitials)
		}
		if way == exactly && symbol.Name != l.name { // the mark is only a hash
			way = butForStyle
		}
		if way != notAtAll {
			found = append(found, Definition{symbol, l.fit(way, list[start:end], path, lead.role)})
		}
	}
	return found
}

// IsByInitials reports whether the name matched only by the starts of its parts.
func (f Fit) IsByInitials() bool { return f.way() == byInitials }
