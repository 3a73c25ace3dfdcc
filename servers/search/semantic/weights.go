package semantic

import (
	_ "embed"
	"strconv"
	"sync"
)

// A Column of weights.txt is for one kind of question.
type Column int

// The columns, in order.
const (
	ForWords Column = iota
	ForMeaning
	ForName
	Columns
)

// Column returns the one that the question is ranked by.
func (q *Question) Column() Column {
	switch {
	case q.isName:
		return ForName
	case q.model != nil:
		return ForMeaning
	}
	return ForWords
}

// Weights has a factor for each signal.
type Weights Signals

// Score is the weighted sum.
func (w *Weights) Score(signals *Signals) (sum float64) {
	for i, weight := range w {
		sum += weight * signals[i]
	}
	return sum
}

//go:embed weights.txt
var weightsFile string

var weights = sync.OnceValue(func() *[Columns]Weights {
	var all [Columns]Weights
	s := 0
	for row := range rows(weightsFile) {
		for column := range all {
			all[column][s], _ = strconv.ParseFloat(row[1+column], 64)
		}
		s++
	}
	return &all
})
