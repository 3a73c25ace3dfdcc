package text

import (
	"errors"
	"fmt"
	"strings"
)

// ErrMissing marks a quotation that is not in the file.
var ErrMissing = errors.New("it was not found")

const maxNearestLines = 30

// missing shows the lines that are most like a quotation. Likeness only ever
// advises the model; it never places an edit.
func missing(text, old string) error {
	quoted := strings.Split(strings.Trim(old, "\n"), "\n")
	start, ok := likeliestStart(text, quoted)
	if !ok {
		return fmt.Errorf("%w, and no lines are like it. Read the file again", ErrMissing)
	}
	differs, number := 0, 0
	for line := range strings.Lines(text) {
		number++
		if i := number - start; i >= len(quoted) || differs > 0 {
			break
		} else if i >= 0 && strings.TrimSpace(line) != strings.TrimSpace(quoted[i]) {
			differs = number
		}
	}
	first, hint := start, "their nesting differs"
	if differs > 0 {
		first, hint = max(start, differs-maxNearestLines/2), fmt.Sprintf("line %d differs", differs)
	} else if start < 1 || number-start < len(quoted)-1 {
		hint = "the file ends sooner"
	}
	last := min(start+len(quoted), first+maxNearestLines)
	return fmt.Errorf("%w. These lines are nearest (%s); quote them exactly, without the numbers:\n%s",
		ErrMissing, hint, Excerpt(text, []LineRange{{first - 1, last}}, maxNearestLines+2))
}

// likeliestStart lets each three-byte sequence that a line shares with the
// quotation vote for the line on which the quotation would then begin.
func likeliestStart(text string, quoted []string) (start int, ok bool) {
	type trigram struct{ quotedLine, lastVoter int }
	trigrams := map[string]*trigram{}
	for i, line := range quoted {
		for line = strings.TrimSpace(line); len(line) >= 3; line = line[1:] {
			if trigrams[line[:3]] == nil {
				trigrams[line[:3]] = &trigram{quotedLine: i}
			}
		}
	}
	votes := make([]int32, strings.Count(text, "\n")+len(quoted)+2)
	best, number := 0, 0
	for line := range strings.Lines(text) {
		number++
		for line = strings.TrimSpace(line); len(line) >= 3; line = line[1:] {
			if t := trigrams[line[:3]]; t != nil && t.lastVoter != number {
				t.lastVoter = number
				candidate := number - t.quotedLine + len(quoted)
				if votes[candidate]++; votes[candidate] > votes[best] {
					best = candidate
				}
			}
		}
	}
	return best - len(quoted), int(votes[best])*5 > len(trigrams)
}
