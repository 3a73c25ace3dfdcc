package semantic

import (
	"math"

	"cinch/servers/search/store"
)

// A View is the index as it applies to one snapshot.
type View = store.View[*Segment]

// Damaged is the error for a segment that must be discarded.
type Damaged struct{ store.Bound[*Segment] }

func (Damaged) Error() string { return store.ErrCorrupt.Error() }

// A presence is how one term stands in one file.
type presence struct {
	// count is of the term itself, and familyCount also of its kin.
	count, familyCount uint16
	// commented and defining count chunks.
	commented, defining uint8
	// opening holds the bits of the first chunk.
	opening uint8
}

// A tally is what the index has on a question.
type tally struct {
	*Question
	view *View
	// postings has a list for each term in each segment, and presences an entry for
	// each term in each file.
	postings  [][][]posting
	presences [][]presence
	// importance has each term's share of the question, and most its highest count in a file.
	importance, most []float64
	// definitions has the files that define a name of the question.
	definitions map[int32]*definitions

	fileCount           int
	meanFile, meanChunk float64
	buffer              []byte
	stems               map[string][]string
}

// definitions are those of the question's names that one file has.
type definitions struct {
	// Each has a bit for an identifier, or for a plain word.
	exact, loose, types, topLevel, plainTypes uint32
	// chunk is where the best of them stands.
	chunk uint32
}

func newTally(q *Question, view *View) (*tally, error) {
	t := &tally{Question: q, view: view, definitions: map[int32]*definitions{}, stems: map[string][]string{}}
	var words, chunks float64
	for _, bound := range view.Segments {
		for record, position := range bound.Positions {
			if files := bound.Content.files[record:]; position >= 0 && files[0].words > 0 {
				t.fileCount++
				words, chunks = words+float64(files[0].words), chunks+float64(files[1].firstChunk-files[0].firstChunk)
			}
		}
	}
	t.meanFile, t.meanChunk = words/float64(max(1, t.fileCount)), words/max(1, chunks)
	total := 0.0
	for i, term := range q.terms {
		having, err := t.addTerm(term.key)
		if err != nil {
			return nil, err
		}
		// Rarity counts for far less than in BM25, and early words for more than late ones.
		const rarityPower, positionPower = 0.3, 0.1
		importance := math.Pow(rarity(having, chunks), rarityPower) * math.Pow(float64(i+1), -positionPower)
		if having == 0 {
			importance = 0
		}
		t.importance, total = append(t.importance, importance), total+importance
	}
	for i := range t.importance {
		t.importance[i] /= max(total, math.SmallestNonzeroFloat64)
	}
	return t, t.addDefinitions()
}

func rarity(having int, of float64) float64 {
	return math.Log(1 + (max(0, of-float64(having))+0.5)/(float64(having)+0.5))
}

// A sighting is a posting in a file that still exists.
type sighting struct {
	posting
	position int32
	// isKin means that it is of another member of the term's family.
	isKin, isFirstChunk bool
}

// each returns the term's own postings in each segment.
func (t *tally) each(term key, visit func(sighting)) (lists [][]posting, err error) {
	for _, bound := range t.view.Segments {
		s := bound.Content
		list, err := s.postings(term, &t.buffer, func(p posting, isKin bool) {
			if record := s.records[p.chunk]; bound.Positions[record] >= 0 {
				visit(sighting{p, bound.Positions[record], isKin, p.chunk == s.files[record].firstChunk})
			}
		})
		if err != nil {
			return nil, Damaged{bound}
		}
		lists = append(lists, list)
	}
	return lists, nil
}

// addTerm returns how many chunks have the term or, if none does, its kin.
func (t *tally) addTerm(term key) (having int, err error) {
	presences, kin, most := make([]presence, len(t.view.Files)), 0, uint16(0)
	lists, err := t.each(term, func(p sighting) {
		in := &presences[p.position]
		count := min(uint16(p.bits&countBits), math.MaxUint16-in.familyCount)
		if in.familyCount += count; p.isKin {
			kin++
			return
		}
		having++
		if in.count += count; p.isFirstChunk {
			in.opening = p.bits
		}
		if p.bits&inComment != 0 && in.commented < math.MaxUint8 {
			in.commented++
		}
		if p.bits&inDefinition != 0 && in.defining < math.MaxUint8 {
			in.defining++
		}
		most = max(most, in.count)
	})
	t.postings, t.presences, t.most = append(t.postings, lists), append(t.presences, presences), append(t.most, float64(most))
	if having == 0 {
		return kin, err
	}
	return having, err
}

func (t *tally) addDefinitions() error {
	at := func(position int32) *definitions {
		if t.definitions[position] == nil {
			t.definitions[position] = &definitions{}
		}
		return t.definitions[position]
	}
	for i, name := range t.identifiers {
		_, err := t.each(definitionKey(name), func(p sighting) {
			d := at(p.position)
			if d.loose == 0 || !p.isKin && (d.exact == 0 || p.bits&isType != 0 && d.types == 0) {
				d.chunk = p.chunk
			}
			d.loose |= 1 << i
			d.exact |= bitIf(!p.isKin) << i
			d.types |= bitIf(!p.isKin && p.bits&isType != 0) << i
			d.topLevel |= bitIf(p.bits&isTopLevel != 0) << i
		})
		if err != nil {
			return err
		}
	}
	for i, word := range t.plainWords {
		_, err := t.each(definitionKey(word), func(p sighting) {
			if p.bits&isType != 0 {
				at(p.position).plainTypes |= 1 << i
			}
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func bitIf(condition bool) uint32 {
	if condition {
		return 1
	}
	return 0
}

func (t *tally) file(position int32) (*Segment, store.Place) {
	place := t.view.Places[position]
	return t.view.Segments[place.Segment].Content, place
}
