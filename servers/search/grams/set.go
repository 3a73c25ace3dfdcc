package grams

import (
	"encoding/binary"
	"math/bits"
)

// A blockSet has a bit for each block of a segment.
type blockSet []uint64

func newBlockSet(blocks int) blockSet { return make(blockSet, (blocks+63)/64) }

func (s blockSet) has(block int) bool { return s[block/64]&(1<<(block%64)) != 0 }

func (s blockSet) add(first, end int) {
	for block := first; block < end; block = block/64*64 + 64 {
		s[block/64] |= (1<<min(end-block, 64) - 1) << (block % 64)
	}
}

func (s blockSet) each(visit func(block int)) {
	for i, word := range s {
		for ; word != 0; word &= word - 1 {
			visit(64*i + bits.TrailingZeros64(word))
		}
	}
}

func (s blockSet) readBits(row []byte) {
	for i := range s {
		s[i] = binary.LittleEndian.Uint64(row[8*i:])
	}
}

func (s blockSet) readGaps(row []byte) {
	clear(s)
	for block := uint64(0); len(row) > 0; {
		gap, length := binary.Uvarint(row)
		block, row = block+gap, row[length:]
		s[block/64] |= 1 << (block % 64)
	}
}
