package match

import (
	"bytes"
	"encoding/binary"
	"slices"
	"strings"
)

const (
	sieveBits = 14
	maxStride = 16
	// caseBits makes four ASCII letters lower case, and merges a few other bytes.
	caseBits = 0x20202020
)

// A sieve skips text that holds none of some literals, in any letter case. It
// looks at only one group of bytes per stride, which is short enough for a group
// to fall wholly inside every occurrence.
type sieve struct {
	stride int
	// mask keeps a group's three or four bytes.
	mask   uint32
	groups [1 << sieveBits]uint8
	// foils are the runes beyond ASCII that would match a letter of the literals.
	foils [][]byte
}

// newSieve returns nil if the literals are too short or too many to save time.
func newSieve(literals []string, foldsCase bool) *sieve {
	length, group := shortest(literals), 4
	if length < 6 {
		group = 3
	}
	stride := min(length-group+1, maxStride)
	if stride < 2 || len(literals)*stride > 1<<sieveBits/16 {
		return nil
	}
	s := &sieve{stride: stride, mask: 1<<(8*group) - 1}
	for _, literal := range literals {
		for offset := range stride {
			s.groups[slot(padded([]byte(literal[offset:])), s.mask)] = 1
		}
	}
	for letter, foil := range map[string]string{"s": "\u017f", "k": "\u212a"} {
		if foldsCase && strings.Contains(strings.Join(literals, ""), letter) {
			s.foils = append(s.foils, []byte(foil))
		}
	}
	return s
}

func slot(group, mask uint32) uint32 {
	return ((group | caseBits) & mask) * 0x9E3779B1 >> (32 - sieveBits)
}

// A window holds four strides, and is read without checks of its bounds.
type window [64 + 3]byte

func (w *window) at(offset int) uint32 { return binary.LittleEndian.Uint32(w[offset&63:]) }

func padded(text []byte) uint32 {
	if len(text) >= 4 {
		return binary.LittleEndian.Uint32(text)
	}
	var group [4]byte
	copy(group[:], text)
	return binary.LittleEndian.Uint32(group[:])
}

func (s *sieve) suits(text []byte) bool {
	return s != nil && !slices.ContainsFunc(s.foils, func(foil []byte) bool { return bytes.Contains(text, foil) })
}

// next returns a position, from at on, that no occurrence ends before. It returns
// len(text) if none is left.
func (s *sieve) next(text []byte, at int) int {
	stride, mask, groups := s.stride, s.mask, &s.groups
	for ; at < len(text)-len(window{}); at += 4 * stride {
		w := (*window)(text[at:])
		if groups[slot(w.at(0), mask)]|groups[slot(w.at(stride), mask)]|groups[slot(w.at(2*stride), mask)]|groups[slot(w.at(3*stride), mask)] != 0 {
			break
		}
	}
	for ; at < len(text); at += stride {
		if groups[slot(padded(text[at:]), mask)] != 0 {
			return at
		}
	}
	return len(text)
}

// marksOf leaves out letters, whose case is not known.
func marksOf(literals []string) (marks []byte) {
	if len(literals) == 1 {
		marks = slices.DeleteFunc([]byte(literals[0]), func(b byte) bool { return 'a' <= b && b <= 'z' })
	}
	return marks[:min(len(marks), 2)]
}
