package grams

import (
	"errors"
	"math"
	"slices"

	"cinch/servers/search/match"
	"cinch/servers/search/store"
	"cinch/servers/search/tree"
)

// maxRunsPerLiteral is past where more runs still rule blocks out.
const maxRunsPerLiteral = 32

// A Segment is the index of some files.
type Segment struct {
	blocks
	parts store.Parts
	// records has the record of each block.
	records []int32
}

func open(parts store.Parts) (*Segment, error) {
	s := &Segment{parts: parts}
	var errs [3]error
	s.firstBlocks, errs[0] = store.Numbers[uint32](parts, firstBlocksPart)
	s.offsets, errs[1] = store.Numbers[uint32](parts, offsetsPart)
	s.lines, errs[2] = store.Numbers[uint32](parts, linesPart)
	if errors.Join(errs[:]...) != nil {
		return nil, store.ErrCorrupt
	}
	s.records = make([]int32, 0, len(s.offsets))
	for record, end := range s.firstBlocks[1:] {
		for len(s.records) < int(end) {
			s.records = append(s.records, int32(record))
		}
	}
	return s, nil
}

// Candidates are the parts of a tree in which a pattern can match.
type Candidates struct {
	// Positions lists files of the snapshot, in order.
	Positions []int32
	view      *store.View[*Segment]
	// blocks has a set for each segment, or nil where the segment is of no help.
	blocks []blockSet
}

// Find narrows a search. Files that the index lacks are all candidates.
func Find(index *store.Index[*Segment], snapshot *tree.Snapshot, pattern *match.Pattern) Candidates {
	view := index.View(snapshot)
	c := Candidates{Positions: slices.Clone(view.Missing), view: view, blocks: make([]blockSet, len(view.Segments))}
	for i, bound := range view.Segments {
		q := query{Segment: bound.Content, wholeFiles: pattern.Multiline, listed: newBlockSet(len(bound.Content.offsets))}
		if c.blocks[i] = q.meeting(pattern.Need, q.everything()); q.err != nil {
			index.Discard(bound)
			c.Positions, c.blocks[i] = append(c.Positions, bound.Positions...), nil
		}
		last := int32(-1)
		c.blocks[i].each(func(block int) {
			if record := q.records[block]; record != last {
				c.Positions, last = append(c.Positions, bound.Positions[record]), record
			}
		})
	}
	c.Positions = slices.DeleteFunc(c.Positions, func(position int32) bool { return position < 0 })
	slices.Sort(c.Positions)
	return c
}

// Ranges appends the parts of a candidate that can match. None means all of it.
func (c Candidates) Ranges(ranges []tree.Range, position int32) []tree.Range {
	if c.view == nil {
		return ranges
	}
	place := c.view.Places[position]
	if place.Segment < 0 || c.blocks[place.Segment] == nil {
		return ranges
	}
	s, set := c.view.Segments[place.Segment].Content, c.blocks[place.Segment]
	first, end := int(s.firstBlocks[place.Record]), int(s.firstBlocks[place.Record+1])
	for block := first; block < end; block++ {
		if !set.has(block) {
			continue
		}
		lines := tree.Range{Start: int64(s.offsets[block]), End: math.MaxInt64, Line: int(s.lines[block])}
		for block++; block < end && set.has(block); {
			block++
		}
		if block < end {
			lines.End = int64(s.offsets[block])
		}
		ranges = append(ranges, lines)
	}
	return ranges
}

// A query reads one segment.
type query struct {
	*Segment
	// wholeFiles means that a need's literals may stand in different blocks.
	wholeFiles bool
	row        []byte
	listed     blockSet
	err        error
}

func (q *query) everything() blockSet {
	set := newBlockSet(len(q.offsets))
	set.add(0, len(q.offsets))
	return set
}

// meeting narrows a set, in place, to the blocks that may meet a need.
func (q *query) meeting(need match.Need, set blockSet) blockSet {
	if need.Any {
		either := make(blockSet, len(set))
		for _, part := range need.Parts {
			for i, word := range q.meeting(part, slices.Clone(set)) {
				either[i] |= word
			}
		}
		return either
	}
	for _, part := range need.Parts {
		set = q.meeting(part, set)
	}
	literal := []byte(need.Literal + padding)
	for at := 0; at+4 <= len(literal); at += 1 + len(literal)/maxRunsPerLiteral {
		if !q.intersect(set, rowAt(literal[at:])) {
			return set
		}
	}
	if q.wholeFiles && need.Literal != "" {
		last := int32(-1)
		slices.Clone(set).each(func(block int) {
			if record := q.records[block]; record != last {
				set.add(int(q.firstBlocks[record]), int(q.firstBlocks[record+1]))
				last = record
			}
		})
	}
	return set
}

// intersect reports whether any block is left.
func (q *query) intersect(set blockSet, row uint32) bool {
	if q.err == nil {
		q.row, q.err = q.parts.Read(int(row), q.row)
	}
	if q.err != nil {
		return false
	}
	if len(q.row) == 8*len(set) {
		q.listed.readBits(q.row)
	} else {
		q.listed.readGaps(q.row)
	}
	var left uint64
	for i := range set {
		set[i] &= q.listed[i]
		left |= set[i]
	}
	return left != 0
}
