package semantic

import (
	"cmp"
	"math"
	"slices"

	"cinch/servers/search/tree"
)

// leastShortlist is how many source files are examined closely.
const leastShortlist = 50

// A Hit is a file, and its best chunks.
type Hit struct {
	File    *tree.File
	Score   float64
	Signals Signals
	// Chunks has the best one first, and then those that come close.
	Chunks []Chunk
}

// SharesWords reports whether the file has a word of the question, in its text or its path.
func (h Hit) SharesWords() bool {
	return h.Signals[frequency]+h.Signals[nameStems]+h.Signals[parentFolder] > 0
}

// A Chunk is a part of a file's text.
type Chunk struct {
	Start, End int
	// Line is its first. Heading is that of the definition that it opens with or lies in, or 0.
	Line, Heading int
}

// Rank returns, best first, at least so many files if that many bear on the
// question. The tree's files that accept refuses are left out.
func (q *Question) Rank(view *View, root string, want int, accept func(position int32) bool) ([]Hit, error) {
	t, err := newTally(q, view)
	if err != nil {
		return nil, err
	}
	var hits []Hit
	for _, position := range t.shortlist(max(leastShortlist, 2*want), accept) {
		hit, err := t.examine(position, root)
		if err != nil {
			return nil, err
		}
		hits = append(hits, hit)
	}
	standardise(hits, chunkMeaning, fileMeaning, nameMeaning)
	for i := range hits {
		hits[i].Score = weights()[q.Column()].Score(&hits[i].Signals)
	}
	slices.SortStableFunc(hits, func(a, b Hit) int { return cmp.Compare(b.Score, a.Score) })
	return hits, nil
}

func (t *tally) shortlist(length int, accept func(int32) bool) (positions []int32) {
	type scored struct {
		position int32
		score    float64
	}
	compare := func(a, b scored) int {
		return cmp.Or(cmp.Compare(b.score, a.score), cmp.Compare(a.position, b.position))
	}
	// Docs and tests have a list of their own, as they can be so many as to fill one.
	lists := [2]best[scored]{{want: length, compare: compare}, {want: length / 2, compare: compare}}
	for _, bound := range t.view.Segments {
		for record, position := range bound.Positions {
			if position < 0 {
				continue
			}
			score, isOfInterest := t.roughScore(position, bound.Content, record)
			list := &lists[bitIf(t.isHeldAgainst(bound.Content.files[record].role))]
			if file := (scored{position, score}); isOfInterest && list.admits(file) && accept(position) {
				list.add(file)
			}
		}
	}
	for _, file := range slices.Concat(lists[0].sorted(), lists[1].sorted()) {
		positions = append(positions, file.position)
	}
	return positions
}

// roughScore is cheap enough to give to every file.
func (t *tally) roughScore(position int32, segment *Segment, record int) (score float64, isOfInterest bool) {
	const (
		nameBonus, folderBonus, definitionBonus, translationPenalty = 1, 0.6, 0.6, 0.35
		// A file with none of the question's words needs leastMeaning to be of interest.
		meaningBonus, leastMeaning = 0.5, 0.3
	)
	row := &segment.files[record]
	for i, importance := range t.importance {
		if in := &t.presences[i][position]; in.familyCount > 0 || in.opening != 0 {
			score += importance * (t.saturated(in.familyCount, row, 1.2) +
				nameBonus*float64(bitIf(in.opening&inFileName != 0)) + folderBonus*float64(bitIf(in.opening&inFolderName != 0)))
		}
	}
	if d := t.definitions[position]; d != nil {
		score += definitionBonus * float64(bitIf(d.loose != 0)+bitIf(d.exact != 0))
	}
	meaning := cosine(t.vector, segment.fileVectors[record*len(t.vector):])
	isOfInterest = row.words > 0 && (score > 0 || meaning > leastMeaning)
	return score + meaningBonus*meaning - translationPenalty*float64(bitIf(row.role == translated)), isOfInterest
}

func (q *Question) isHeldAgainst(r role) bool { return r != source && !q.excused[r] }

// saturated is BM25's share for a count in a file.
func (t *tally) saturated(count uint16, row *fileRow, half float64) float64 {
	return saturate(float64(count), half*(0.25+0.75*float64(row.words)/t.meanFile))
}

// saturate rises from 0 towards 1, and is a half at half.
func saturate(value, half float64) float64 { return value / (value + half) }

// cosine compares a vector of length 1 with the one that [appendVector] put first in stored.
func cosine(vector []float32, stored []byte) float64 {
	var a, b, c, d float32 // sums that do not wait for each other
	for ; len(vector) >= 4 && len(stored) >= 4; vector, stored = vector[4:], stored[4:] {
		a, b = a+vector[0]*byteValues[stored[0]], b+vector[1]*byteValues[stored[1]]
		c, d = c+vector[2]*byteValues[stored[2]], d+vector[3]*byteValues[stored[3]]
	}
	for i, value := range vector {
		a += value * byteValues[stored[i]]
	}
	return float64(a + b + c + d)
}

var byteValues = func() (values [256]float32) {
	for b := range values {
		values[b] = float32(int8(b)) / math.MaxInt8
	}
	return values
}()

// standardise puts signals in units of their spread, so that the weights suit any
// model. The floor on the spread keeps a few alike files from seeming far apart.
func standardise(hits []Hit, signals ...signal) {
	const leastSpread = 0.03
	for _, s := range signals {
		var sum, squares float64
		for i := range hits {
			sum, squares = sum+hits[i].Signals[s], squares+hits[i].Signals[s]*hits[i].Signals[s]
		}
		mean := sum / float64(len(hits))
		spread := max(leastSpread, math.Sqrt(max(0, squares/float64(len(hits))-mean*mean)))
		for i := range hits {
			hits[i].Signals[s] = (hits[i].Signals[s] - mean) / spread
		}
	}
}
