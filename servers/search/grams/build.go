// Package grams is the index that tells which blocks of lines can hold a literal.
//
// Every run of three bytes, without its letter case, is hashed to a row, which
// lists the blocks that have such a run. A row is the gaps between its blocks as
// varints or, if that would be no shorter, a bit for each block.
package grams

import (
	"bytes"
	"encoding/binary"
	"math/bits"
	"unicode/utf8"

	"cinch/servers/search/match"
	"cinch/servers/search/store"
	"cinch/servers/search/tree"
)

const (
	rowBits = 16
	rows    = 1 << rowBits
	// blockBytes is where a block ends, with the line that it has reached.
	blockBytes = 8 << 10
	// openCost is the bytes that could be searched in the time it takes to open a file.
	openCost = 16 << 10
	// maxFileBytes keeps offsets within 32 bits. A larger file is read by every search.
	maxFileBytes = 1 << 30
)

// The parts of a segment, after the rows.
const (
	firstBlocksPart = rows + iota
	offsetsPart
	linesPart
)

// Format is the index.
var Format = store.Format[*Segment]{
	Name: "grams-1",
	Cost: func(file *tree.File) int64 {
		if file.Size > maxFileBytes {
			return 0
		}
		return file.Size + openCost
	},
	SegmentCost: 192 << 20,
	NewBuilder:  func() store.Builder { return new(builder) },
	Open:        open,
}

// blocks says where each block lies.
type blocks struct {
	// firstBlocks has an entry for each record, and one for the end.
	firstBlocks    []uint32
	offsets, lines []uint32
}

type builder struct {
	blocks
	rows [rows]struct {
		gaps []byte
		last uint32
	}
	// recent has a bit in each row for up to 64 blocks, and takes no branch to fill.
	recent [rows]uint64
	folded []byte
}

func (b *builder) Add(reader *tree.Reader, file *tree.File) error {
	b.firstBlocks = append(b.firstBlocks, uint32(len(b.offsets)))
	return reader.Pieces(file, nil, func(piece tree.Piece) bool {
		if piece.Offset < 0 {
			b.addBlock(piece.Text, 0, 1)
			return true
		}
		for text := piece.Text; len(text) > 0; {
			block := text
			if len(text) > blockBytes*5/4 {
				block = text[:min(match.LineEnd(text, blockBytes)+1, len(text))]
			}
			b.addBlock(block, piece.Offset, piece.Line)
			piece.Offset, piece.Line = piece.Offset+int64(len(block)), piece.Line+bytes.Count(block, []byte("\n"))
			text = text[len(block):]
		}
		return true
	})
}

func (b *builder) addBlock(text []byte, offset int64, line int) {
	block := len(b.offsets)
	if block%64 == 0 && block > 0 {
		b.flush()
	}
	b.offsets, b.lines = append(b.offsets, uint32(offset)), append(b.lines, uint32(line))
	b.folded = append(fold(b.folded[:0], text), padding...)
	mark(&b.recent, 1<<(block%64), b.folded)
}

// padding lets the last three bytes of a text be loaded as a word.
const padding = "\n"

// fold appends text as [match.Fold] has it, but leaves ASCII to [rowAt].
func fold(folded, text []byte) []byte {
	const highBits = 0x8080808080808080
	for len(text) > 0 {
		ascii := 0
		for ascii+8 <= len(text) && binary.LittleEndian.Uint64(text[ascii:])&highBits == 0 {
			ascii += 8
		}
		for ascii < len(text) && text[ascii] < utf8.RuneSelf {
			ascii++
		}
		if folded, text = append(folded, text[:ascii]...), text[ascii:]; len(text) > 0 {
			r, width := utf8.DecodeRune(text)
			folded, text = utf8.AppendRune(folded, match.Fold(r)), text[width:]
		}
	}
	return folded
}

func mark(recent *[rows]uint64, bit uint64, text []byte) {
	for ; len(text) >= 4; text = text[1:] {
		recent[rowAt(text)] |= bit
	}
}

// rowAt returns the row of the three bytes that open a text of at least four.
func rowAt(text []byte) uint32 {
	const caseBits = 0x202020 // make ASCII letters lower case, and merge a few other bytes
	return (binary.LittleEndian.Uint32(text)&0xffffff | caseBits) * 0x9E3779B1 >> (32 - rowBits)
}

// flush moves the recent blocks to the rows.
func (b *builder) flush() {
	first := uint32(len(b.offsets)-1) &^ 63
	for i, word := range &b.recent {
		if word == 0 {
			continue
		}
		row := &b.rows[i]
		for b.recent[i] = 0; word != 0; word &= word - 1 {
			block := first + uint32(bits.TrailingZeros64(word))
			row.gaps, row.last = binary.AppendUvarint(row.gaps, uint64(block-row.last)), block
		}
	}
}

func (b *builder) Parts() [][]byte {
	b.flush()
	parts, set := make([][]byte, rows, rows+4), newBlockSet(len(b.offsets))
	for i := range parts {
		if parts[i] = b.rows[i].gaps; len(parts[i]) >= 8*len(set) {
			set.readGaps(parts[i])
			parts[i] = store.Pack(set)
		}
	}
	return append(parts, store.Pack(append(b.firstBlocks, uint32(len(b.offsets)))), store.Pack(b.offsets), store.Pack(b.lines))
}
