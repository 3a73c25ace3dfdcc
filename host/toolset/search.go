package toolset

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"unicode"

	"cinch/host/mcpclient"
	"cinch/internal/cli"
	"cinch/internal/event"
)

const (
	maxFound      = 5
	maxQueryBytes = 1000
)

// An Entry is something that a search can find. Line shows it.
type Entry struct {
	Name, Description string
	Line              func() string

	tool *mcpclient.Tool
}

func (s *Set) search(arguments json.RawMessage) (*event.Message, error) {
	var args struct{ Query string }
	if json.Unmarshal(arguments, &args) != nil || strings.TrimSpace(args.Query) == "" {
		return nil, errors.New("query must say what the tool should do, or give its name.")
	}
	entries := slices.Clone(s.Unlisted)
	for _, tool := range s.deferred {
		entries = append(entries, Entry{Name: tool.Name, Description: tool.Description, tool: tool})
	}
	var found []*mcpclient.Tool
	var lines []string
	for _, entry := range rank(entries, cli.Prefix(args.Query, maxQueryBytes)) {
		if entry.tool != nil {
			found = append(found, entry.tool)
		} else {
			lines = append(lines, entry.Line())
		}
	}
	if len(found)+len(lines) == 0 {
		return &event.Message{Text: "[No tool matches. Try other words. There are: " + s.describe() + "]"}, nil
	}
	for _, tool := range slices.Backward(found) { // the best is the last to go
		if s.fits(tool) && !slices.Contains(s.Offered, tool) {
			s.found = append(slices.DeleteFunc(s.found, func(name string) bool { return name == tool.Name }), tool.Name)
		}
	}
	offered := s.offeredFinds()
	for _, tool := range found {
		state := "available now"
		if !s.fits(tool) {
			state = "too large for this context window"
		} else if !slices.Contains(offered, tool) {
			state = "search for this name to get it"
		}
		lines = append(lines, fmt.Sprintf("%s (%s): %s", tool.Name, state, cli.OneLine(tool.Description, 120)))
	}
	return &event.Message{Text: strings.Join(lines, "\n")}, nil
}

// rank weighs each word by its rarity, and more in a name than in a description.
func rank(entries []Entry, query string) (best []Entry) {
	const inName, asWholeName, closeShare = 2, 100, 0.5
	type scored struct {
		Entry
		name, description []string
		score             float64
	}
	all, asked := make([]scored, len(entries)), strings.FieldsFunc(query, func(r rune) bool { return r == ',' || unicode.IsSpace(r) })
	for i, e := range entries {
		all[i] = scored{Entry: e, name: words(e.Name), description: words(cli.Prefix(e.Description, 2000))}
		if slices.Contains(asked, e.Name) || e.tool != nil && len(words(e.tool.OwnName)) > 1 && slices.Contains(asked, e.tool.OwnName) {
			all[i].score = asWholeName
		}
	}
	for _, word := range slices.Compact(slices.Sorted(slices.Values(words(query)))) {
		weights, having := make([]float64, len(all)), 0.0
		for i, tool := range all {
			if slices.Contains(tool.name, word) {
				weights[i] = inName
			} else if slices.Contains(tool.description, word) {
				weights[i] = 1
			}
			having += min(1, weights[i])
		}
		for i := range all {
			all[i].score += weights[i] * math.Log(1+float64(len(all))/max(1, having))
		}
	}
	slices.SortStableFunc(all, func(a, b scored) int { return cmp.Or(cmp.Compare(b.score, a.score), len(a.Name)-len(b.Name)) })
	for _, tool := range all[:min(len(all), maxFound)] {
		if tool.score > 0 && tool.score >= closeShare*all[0].score {
			best = append(best, tool.Entry)
		}
	}
	return best
}

// words takes identifiers apart, and drops the commonest English endings.
func words(text string) (found []string) {
	var spaced strings.Builder
	previous := ' '
	for _, r := range text {
		if unicode.IsUpper(r) && unicode.IsLower(previous) {
			spaced.WriteByte(' ')
		}
		spaced.WriteRune(unicode.ToLower(r))
		previous = r
	}
	for word := range strings.FieldsFuncSeq(spaced.String(), func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) }) {
		for _, ending := range []string{"s", "ing", "ed", "e"} {
			if len(word) >= len(ending)+3 {
				word = strings.TrimSuffix(word, ending)
			}
		}
		found = append(found, word)
	}
	return found
}
