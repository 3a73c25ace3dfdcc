package semantic

import "math/bits"

// A pairSet is a Bloom filter of the neighbouring words of a file. Its length is a
// power of two.
type pairSet []byte

func pairOf(first, second key) uint64 {
	high, low := bits.Mul64(bits.RotateLeft64(uint64(first), 17)^uint64(second), 0x9E3779B97F4A7C15)
	return high ^ low
}

// newPairSet starts roomy, and folds the set in half for as long as it stays sparse.
func newPairSet(pairs []uint64) pairSet {
	set := make(pairSet, 8<<bits.Len(uint(len(pairs)/4)))
	filled := 0
	for _, pair := range pairs {
		for _, bit := range set.bitsOf(pair) {
			filled += int(^set[bit/8] >> (bit % 8) & 1)
			set[bit/8] |= 1 << (bit % 8)
		}
	}
	for ; len(set) > 8 && filled*5 < len(set)*8/2; set = set[:len(set)/2] {
		for i, b := range set[len(set)/2:] {
			set[i] |= b
		}
	}
	return set
}

func (s pairSet) bitsOf(pair uint64) [2]uint32 {
	mask := uint32(8*len(s) - 1)
	return [2]uint32{uint32(pair>>36) & mask, uint32(pair>>12) & mask}
}

func (s pairSet) has(pair uint64) bool {
	at := s.bitsOf(pair)
	return s[at[0]/8]>>(at[0]%8)&(s[at[1]/8]>>(at[1]%8))&1 != 0
}
