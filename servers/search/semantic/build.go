package semantic

import (
	"bytes"
	"encoding/binary"
	"math"
	"strings"

	"cinch/internal/workspace"
	"cinch/servers/search/model2vec"
	"cinch/servers/search/symbols"
	"cinch/servers/search/tree"
)

const (
	// The words of a file are indexed only this far. Its definitions all are.
	maxSourceBytes = 4 << 20
	maxBulkBytes   = 128 << 10

	termsPerBucket = 8
)

// A term is a stem or a definition's name, and the chunks that have it.
type term struct {
	key      key
	postings []byte
	last     uint32
	// bits are for the current chunk. The term is in the builder's list if any is set.
	bits uint8
}

// A word is one spelling of a term.
type word struct {
	*term
	isStop bool
	vector []float32
	// count is for the current chunk.
	count int
}

type builder struct {
	root  string
	model *model2vec.Model

	terms map[key]*term
	words map[string]*word

	files            []fileRow
	chunks           []chunkRow
	fileParts        [][]byte
	fileVectors      []byte
	names, bulkNames []byte

	// Of the current file.
	file         fileRow
	pairs        []uint64
	chunkVectors []byte
	fileVector   []float32
	inDocstring  bool
	// Of the current chunk.
	chunkTerms []*term
	chunkWords []*word
}

func newBuilder(root string, model *model2vec.Model) *builder {
	return &builder{root: root, model: model, terms: map[key]*term{}, words: map[string]*word{}}
}

func (b *builder) nextFileRow() fileRow {
	return fileRow{firstChunk: uint32(len(b.chunks)), namesStart: [2]uint32{uint32(len(b.names)), uint32(len(b.bulkNames))}}
}

func (b *builder) Add(reader *tree.Reader, file *tree.File) error {
	text, err := reader.Whole(file)
	name, _ := workspace.Below(b.root, file.Path)
	place := placeOf(name)
	b.file, b.pairs, b.chunkVectors, b.inDocstring = b.nextFileRow(), b.pairs[:0], nil, false
	b.file.role, b.file.depth = roleOf(name, text), uint8(min(len(place.folders), math.MaxUint8))
	if b.model != nil {
		b.fileVector = make([]float32, b.model.Dimensions)
	}
	if len(bytes.TrimSpace(text)) > 0 {
		defined := symbols.Scan(file.Path, text)
		b.addNames(defined, len(text))
		b.mark(place.subject, inFileName)
		b.mark(place.parent(), inFolderName)
		b.addChunks(text, defined)
	}
	b.files, b.fileParts = append(b.files, b.file), append(b.fileParts, newPairSet(b.pairs), b.chunkVectors)
	b.fileVectors = appendVector(b.fileVectors, b.fileVector)
	return err
}

func (b *builder) addChunks(text []byte, defined []symbols.Symbol) {
	limit := maxSourceBytes
	if b.file.role == generated || b.file.role == data {
		limit = maxBulkBytes
	}
	var around []symbols.Symbol
	row := chunkRow{line: 1}
	for _, end := range chunkEnds(text[:min(len(text), limit)], defined) {
		row.start, row.end, row.heading = row.end, uint32(end), 0
		for len(around) > 0 && around[len(around)-1].End <= int(row.start) {
			around = around[:len(around)-1]
		}
		if len(around) > 0 && around[len(around)-1].Kind != symbols.Module {
			row.heading = uint32(around[len(around)-1].Line)
		}
		for opened := false; len(defined) > 0 && defined[0].Start < end; defined, opened = defined[1:], true {
			if !opened && (row.heading == 0 || defined[0].Start == int(row.start)) {
				row.heading = uint32(defined[0].Line)
			}
			around = append(around[:min(len(around), defined[0].Depth)], defined[0])
			b.addDefinition(defined[0])
		}
		row.words = b.addText(text[row.start:end])
		b.endChunk(row)
		row.line += uint32(bytes.Count(text[row.start:end], []byte("\n")))
	}
}

func (b *builder) addDefinition(symbol symbols.Symbol) {
	if b.mark(symbol.Name, inDefinition); symbol.Kind == symbols.Heading || symbol.Kind == symbols.Impl || symbol.Declaration {
		return
	}
	bits := uint8(hasBody)
	if symbol.Kind.IsType() || symbol.Kind == symbols.Module {
		bits |= isType
	}
	if symbol.Depth == 0 {
		bits |= isTopLevel
	}
	b.set(b.termFor(definitionKey(symbol.Name)), bits)
}

// definitionKey makes kin of the names that differ only in case and separators.
func definitionKey(name string) key { return keyOf("="+foldName(name), name) }

func (b *builder) mark(text string, bits uint8) {
	eachWord([]byte(text), func(spelling []byte) { b.set(b.wordFor(spelling).term, bits) })
}

func (b *builder) set(t *term, bits uint8) {
	if t.bits == 0 {
		b.chunkTerms = append(b.chunkTerms, t)
	}
	t.bits |= bits
}

func (b *builder) addText(text []byte) (words uint32) {
	for line := range bytes.Lines(text) {
		var bits uint8
		if b.isComment(line) {
			bits = inComment
		}
		var previous key
		before := words
		eachWord(line, func(spelling []byte) {
			w := b.wordFor(spelling)
			if b.set(w.term, bits); w.bits&countBits < countBits {
				w.bits++
			}
			if words++; w.isStop {
				return
			}
			if previous != 0 {
				b.pairs = append(b.pairs, pairOf(previous, w.key))
			}
			if previous = w.key; w.count == 0 {
				b.chunkWords = append(b.chunkWords, w)
			}
			w.count++
		})
		if bits != 0 {
			b.file.commentWords += words - before
		}
	}
	return words
}

// isComment goes by how a line starts, which serves for any language.
func (b *builder) isComment(line []byte) bool {
	const quotes = `"""`
	if line = bytes.TrimLeft(line, " \t"); len(line) < 2 {
		return false
	}
	wasInDocstring := b.inDocstring
	b.inDocstring = b.inDocstring != (bytes.Count(line, []byte(quotes))%2 == 1)
	switch string(line[:2]) {
	case "//", "/*", "* ", "# ", "##", "--", `""`, ";;":
		return true
	}
	return wasInDocstring
}

func (b *builder) wordFor(spelling []byte) *word {
	w := b.words[string(spelling)]
	if w != nil {
		return w
	}
	lowerCase := strings.ToLower(string(spelling))
	if w = b.words[lowerCase]; w == nil {
		w = &word{term: b.termFor(stemKey(stemOf(lowerCase))), isStop: stopwords()[lowerCase]}
		if b.model != nil {
			w.vector = b.model.Sum(lowerCase)
		}
	}
	b.words[lowerCase], b.words[string(spelling)] = w, w
	return w
}

func (b *builder) termFor(k key) *term {
	if b.terms[k] == nil {
		b.terms[k] = &term{key: k}
	}
	return b.terms[k]
}

func (b *builder) endChunk(row chunkRow) {
	chunk := uint32(len(b.chunks))
	for _, t := range b.chunkTerms {
		t.postings = append(binary.AppendUvarint(t.postings, uint64(chunk-t.last)), t.bits)
		t.last, t.bits = chunk, 0
	}
	vector := make([]float32, len(b.fileVector))
	for _, w := range b.chunkWords {
		model2vec.Add(vector, w.vector, float32(math.Sqrt(float64(w.count))))
		w.count = 0
	}
	model2vec.Add(b.fileVector, vector, 1)
	b.chunkVectors = appendVector(b.chunkVectors, vector)
	b.chunks, b.chunkTerms, b.chunkWords = append(b.chunks, row), b.chunkTerms[:0], b.chunkWords[:0]
	b.file.words += row.words
}

// appendVector stores a direction, in a signed byte for each dimension.
func appendVector(stored []byte, vector []float32) []byte {
	model2vec.Normalise(vector)
	for _, value := range vector {
		stored = append(stored, byte(int(value*math.MaxInt8+128.5)-128))
	}
	return stored
}

func (b *builder) Parts() [][]byte {
	buckets := make([][]byte, len(b.terms)/termsPerBucket+1)
	for _, t := range b.terms {
		bucket := &buckets[int(t.key.family())%len(buckets)]
		*bucket = binary.LittleEndian.AppendUint64(*bucket, uint64(t.key))
		*bucket = append(binary.AppendUvarint(*bucket, uint64(len(t.postings))), t.postings...)
	}
	files, chunks := packRows(append(b.files, b.nextFileRow()), b.chunks)
	return append(append([][]byte{files, chunks, b.fileVectors, b.names, b.bulkNames}, b.fileParts...), buckets...)
}
