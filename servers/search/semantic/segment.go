// Package semantic finds code by what it is about, and definitions by name.
//
// Files are cut into chunks at their definitions. The index lists the chunks of
// each stemmed word, the name of every definition and, given a model, a vector for
// each chunk and file. A query draws a short list of files from it, and orders
// them by a weighted sum of signals.
package semantic

import (
	"encoding/binary"
	"errors"
	"fmt"
	"slices"

	"cinch"
	"cinch/servers/search/model2vec"
	"cinch/servers/search/store"
	"cinch/servers/search/tree"
)

const (
	// maxFileBytes is the largest file that is read.
	maxFileBytes = 32 << 20
	// fileCost is the bytes that could be indexed in the time it takes to open a file.
	fileCost = 1 << 10
)

// The parts of a segment. Then come two parts for each file, its pairs and its
// chunks' vectors, and then the buckets of terms.
const (
	filesPart = iota
	chunksPart
	fileVectorsPart
	namesPart
	bulkNamesPart
	fixedParts
)

// A fileRow is what a segment knows of a file. A last row marks where all ends.
type fileRow struct {
	firstChunk, words, commentWords uint32
	// namesStart has an offset in each of the two parts of names.
	namesStart [2]uint32
	role       role
	depth      uint8
}

// A chunkRow is a range of bytes in a file's text.
type chunkRow struct {
	start, end uint32
	// line is its first, and heading that of the definition that it opens with or lies in.
	line, heading uint32
	words         uint32
}

// The low bits of a word's posting count it in the chunk. The others say where it stands.
const (
	countBits = 0x0f
	inComment = 1 << (iota + 3)
	inDefinition
	inFileName
	inFolderName
)

// The bits of a definition's posting.
const (
	hasBody = 1 << iota
	isType
	isTopLevel
)

type posting struct {
	chunk uint32
	bits  uint8
}

// Format returns the index for the tree below root. model may be nil.
func Format(root string, model *model2vec.Model) store.Format[*Segment] {
	name := "semantic-" + cinch.Version // any release may split words or find definitions differently
	if model != nil {
		name += fmt.Sprintf("-%016x", model.ID)
	}
	return store.Format[*Segment]{
		Name: name,
		Cost: func(file *tree.File) int64 {
			if file.Size > maxFileBytes {
				return 0
			}
			return file.Size + fileCost
		},
		SegmentCost: 32 << 20,
		NewBuilder:  func() store.Builder { return newBuilder(root, model) },
		Open:        open,
	}
}

// A Segment is the index of some files.
type Segment struct {
	parts  store.Parts
	files  []fileRow
	chunks []chunkRow
	// records has the file of each chunk.
	records     []int32
	fileVectors []byte
}

func packRows(files []fileRow, chunks []chunkRow) (packedFiles, packedChunks []byte) {
	var numbers []uint32
	for _, f := range files {
		numbers = append(numbers, f.firstChunk, f.words, f.commentWords, f.namesStart[0], f.namesStart[1], uint32(f.role)<<8|uint32(f.depth))
	}
	packedFiles, numbers = store.Pack(numbers), numbers[:0]
	for _, c := range chunks {
		numbers = append(numbers, c.start, c.end, c.line, c.heading, c.words)
	}
	return packedFiles, store.Pack(numbers)
}

func open(parts store.Parts) (*Segment, error) {
	files, filesErr := store.Numbers[uint32](parts, filesPart)
	chunks, chunksErr := store.Numbers[uint32](parts, chunksPart)
	vectors, vectorsErr := parts.Read(fileVectorsPart, nil)
	if errors.Join(filesErr, chunksErr, vectorsErr) != nil {
		return nil, store.ErrCorrupt
	}
	s := &Segment{parts: parts, fileVectors: vectors, chunks: make([]chunkRow, 0, len(chunks)/5), records: make([]int32, 0, len(chunks)/5)}
	for c := range slices.Chunk(chunks, 5) {
		s.chunks = append(s.chunks, chunkRow{c[0], c[1], c[2], c[3], c[4]})
	}
	for f := range slices.Chunk(files, 6) {
		for len(s.records) < int(f[0]) {
			s.records = append(s.records, int32(len(s.files)-1))
		}
		s.files = append(s.files, fileRow{f[0], f[1], f[2], [2]uint32(f[3:]), role(f[5] >> 8), uint8(f[5])})
	}
	return s, nil
}

func pairsPart(record int32) int   { return fixedParts + 2*int(record) }
func vectorsPart(record int32) int { return pairsPart(record) + 1 }

// postings calls visit for those of a term and its kin, and returns the term's own,
// in order. A bucket holds, for each of its terms, the key, the length of the rest,
// and then for each chunk the gap to the last one and the bits.
func (s *Segment) postings(term key, buffer *[]byte, visit func(p posting, isKin bool)) (own []posting, err error) {
	first := pairsPart(int32(len(s.files) - 1))
	if *buffer, err = s.parts.Read(first+int(term.family())%(s.parts.Count()-first), *buffer); err != nil {
		return nil, err
	}
	for bucket := *buffer; len(bucket) > 0; {
		listed := key(binary.LittleEndian.Uint64(bucket))
		length, width := binary.Uvarint(bucket[8:])
		list := bucket[8+width:][:length]
		if bucket = bucket[8+width+len(list):]; listed.family() != term.family() {
			continue
		}
		if listed == term {
			own = make([]posting, 0, len(list)/2)
		}
		for chunk := uint32(0); len(list) > 0; list = list[width+1:] {
			var gap uint64
			gap, width = binary.Uvarint(list)
			chunk += uint32(gap)
			if visit(posting{chunk, list[width]}, listed != term); listed == term {
				own = append(own, posting{chunk, list[width]})
			}
		}
	}
	return own, nil
}
