package semantic

import (
	"cmp"
	"math"
	"math/bits"
	"slices"
	"strings"

	"cinch/internal/workspace"
	"cinch/servers/search/model2vec"
	"cinch/servers/search/store"
)

// A signal is one thing that speaks for or against a file. They are in the order
// of weights.txt, which says what each is.
type signal int

const (
	frequency signal = iota
	density
	leading
	commented
	defining
	opening
	bestChunk
	chunkCoverage
	pairs

	nameWords
	nameStems
	nameCovered
	nameExtra
	nameLeads
	nameIsIdentifier
	parentFolder
	anyFolder

	definesExactly
	definesLoosely
	definesType
	definesAtTop
	definesWord

	chunkMeaning
	fileMeaning
	nameMeaning

	depth
	commentShare
	entryFile
	headerFile
	// firstRole is followed by a signal for each other role but source.
	firstRole

	signalCount = firstRole + signal(roleCount) - 1
)

// FirstRoleSignal is where the signals for roles start. They are the last.
const FirstRoleSignal = int(firstRole)

// Signals has a value for each signal.
type Signals [signalCount]float64

func (t *tally) examine(position int32, root string) (Hit, error) {
	hit := Hit{File: &t.view.Files[position]}
	s := &hit.Signals
	segment, place := t.file(position)
	row := &segment.files[place.Record]
	name, _ := workspace.Below(root, hit.File.Path)

	t.examineWords(s, position, row)
	t.examinePlace(s, placeOf(name))
	t.examineDefinitions(s, position)
	s[commentShare] = float64(row.commentWords) / float64(row.words)
	s[fileMeaning] = cosine(t.vector, segment.fileVectors[int(place.Record)*len(t.vector):])
	if t.isHeldAgainst(row.role) {
		s[firstRole+signal(row.role)-1] = 1
	}
	if row.role == translated && !t.excused[prose] {
		s[firstRole+signal(prose)-1] = 1
	}
	var err error
	if t.buffer, err = segment.parts.Read(pairsPart(place.Record), t.buffer); err == nil {
		for _, pair := range t.pairs {
			s[pairs] += float64(bitIf(pairSet(t.buffer).has(pair))) / float64(len(t.pairs))
		}
		t.buffer, err = segment.parts.Read(vectorsPart(place.Record), t.buffer)
	}
	if err != nil {
		return hit, Damaged{t.view.Segments[place.Segment]}
	}
	hit.Chunks = t.examineChunks(s, position, t.buffer)
	return hit, nil
}

func (t *tally) examineWords(s *Signals, position int32, row *fileRow) {
	const usualWords = 300
	for i, importance := range t.importance {
		in := t.presences[i][position]
		s[frequency] += importance * t.saturated(in.familyCount, row, 3)
		s[opening] += importance * float64(bitIf(in.opening&countBits != 0))
		s[commented] += importance * saturate(float64(in.commented), 1)
		s[defining] += importance * saturate(float64(in.defining), 1)
		if in.count > 0 {
			s[density] += importance * math.Log1p(usualWords*float64(in.count)/float64(row.words)) / 2
			s[leading] += importance * math.Log1p(float64(in.count)) / math.Log1p(t.most[i])
		}
	}
}

func (t *tally) examinePlace(s *Signals, p place) {
	words, folded := wordsOf(p.subject), foldName(p.subject)
	stems, parent, folders := t.stemsOf(p.subject), t.stemsOf(p.parent()), t.stemsOf(strings.Join(p.folders, " "))
	extra := 0
	for i, stem := range stems {
		extra += int(bitIf(!slices.ContainsFunc(t.terms, func(term questionTerm) bool { return explains(term, words[i], stem) })))
	}
	for i, term := range t.terms {
		s[nameWords] += t.importance[i] * float64(bitIf(slices.Contains(words, term.word)))
		s[nameStems] += t.importance[i] * float64(bitIf(slices.Contains(stems, term.stem)))
		s[parentFolder] += t.importance[i] * float64(bitIf(slices.Contains(parent, term.stem)))
		s[anyFolder] += t.importance[i] * float64(bitIf(slices.Contains(folders, term.stem)))
	}
	s[nameCovered] = float64(bitIf(extra == 0 && len(stems) > 0))
	s[nameExtra] = float64(min(extra, 3))
	s[nameLeads] = float64(bitIf(len(t.terms) > 0 && slices.Contains(stems, t.terms[0].stem)))
	s[nameIsIdentifier] = float64(bitIf(slices.ContainsFunc(t.identifiers, func(name string) bool { return foldName(name) == folded })))
	s[depth], s[entryFile], s[headerFile] = math.Log2(float64(2+len(p.folders))), float64(bitIf(p.isEntry)), float64(bitIf(p.isHeader))
	if t.model != nil {
		s[nameMeaning] = float64(model2vec.Dot(t.vector, t.model.Embed(strings.Join(words, " "))))
	}
}

// explains reports whether a term accounts for a word of a name: as its stem, as what
// it abbreviates (auth), or as most of a compound (threadpool).
func explains(term questionTerm, word, stem string) bool {
	return stem == term.stem || len(stem) >= 3 && strings.HasPrefix(term.word, stem) ||
		len(term.stem) >= 4 && 2*len(term.stem) > len(stem) && strings.Contains(word, term.stem)
}

// stemsOf remembers its answers, as files share their folders.
func (t *tally) stemsOf(text string) []string {
	stems, known := t.stems[text]
	if !known {
		for _, word := range wordsOf(text) {
			stems = append(stems, stemOf(word))
		}
		t.stems[text] = stems
	}
	return stems
}

func (t *tally) examineDefinitions(s *Signals, position int32) {
	if d := t.definitions[position]; d != nil {
		share := func(set uint32, of []string) float64 {
			return float64(bits.OnesCount32(set)) / float64(max(1, len(of)))
		}
		s[definesExactly], s[definesLoosely] = share(d.exact, t.identifiers), share(d.loose, t.identifiers)
		s[definesType], s[definesAtTop] = share(d.types, t.identifiers), share(d.topLevel, t.identifiers)
		s[definesWord] = share(d.plainTypes, t.plainWords)
	}
}

// examineChunks also picks the chunks to show.
func (t *tally) examineChunks(s *Signals, position int32, vectors []byte) []Chunk {
	const (
		definingBonus, definitionBonus, meaningBonus = 0.35, 1, 0.5
		// What stands before the first definition is mostly imports and a licence.
		preambleShare = 0.6
		// Further chunks must reach this share of the best one's appeal.
		closeShare, maxChunks = 0.8, 4
	)
	segment, place := t.file(position)
	first := segment.files[place.Record].firstChunk
	rows := segment.chunks[first:segment.files[place.Record+1].firstChunk]
	type measures struct {
		score, coverage, appeal float64
		row                     *chunkRow
	}
	chunks := make([]measures, len(rows))
	for i, importance := range t.importance {
		for _, p := range t.postingsOf(i, place, first, len(rows)) {
			if c, count := &chunks[p.chunk-first], float64(p.bits&countBits); count > 0 {
				c.score += importance * saturate(count, 0.6+0.6*float64(rows[p.chunk-first].words)/t.meanChunk)
				c.coverage += importance
				c.appeal += importance * definingBonus * float64(bitIf(p.bits&inDefinition != 0))
			}
		}
	}
	s[chunkMeaning] = -1
	for i := range chunks {
		c, meaning := &chunks[i], cosine(t.vector, vectors[i*len(t.vector):])
		s[bestChunk], s[chunkCoverage], s[chunkMeaning] = max(s[bestChunk], c.score), max(s[chunkCoverage], c.coverage), max(s[chunkMeaning], meaning)
		c.row, c.appeal = &rows[i], c.appeal+c.score+meaningBonus*meaning
		if i == 0 && rows[0].heading == 0 && rows[len(rows)-1].heading != 0 {
			c.appeal *= preambleShare
		}
	}
	if d := t.definitions[position]; d != nil && d.loose != 0 {
		chunks[d.chunk-first].appeal += definitionBonus * max(s[definesExactly], s[definesLoosely]/2) / float64(2-bitIf(t.isName))
	}
	best := slices.MaxFunc(chunks, func(a, b measures) int { return cmp.Compare(a.appeal, b.appeal) })
	chunks = slices.DeleteFunc(chunks, func(c measures) bool { return c.row != best.row && (c.score == 0 || c.appeal < closeShare*best.appeal) })
	slices.SortStableFunc(chunks, func(a, b measures) int { return cmp.Compare(b.appeal, a.appeal) })
	var picked []Chunk
	for _, c := range chunks[:min(len(chunks), maxChunks)] {
		picked = append(picked, Chunk{int(c.row.start), int(c.row.end), int(c.row.line), int(c.row.heading)})
	}
	return picked
}

func (t *tally) postingsOf(term int, place store.Place, first uint32, count int) []posting {
	list := t.postings[term][place.Segment]
	from := func(chunk uint32) int {
		at, _ := slices.BinarySearchFunc(list, chunk, func(p posting, chunk uint32) int { return cmp.Compare(p.chunk, chunk) })
		return at
	}
	return list[from(first):from(first+uint32(count))]
}
