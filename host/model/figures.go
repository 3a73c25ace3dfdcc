package model

import (
	"cmp"
	_ "embed"
	"fmt"
	"strings"

	"cinch/internal/config"
	"cinch/internal/event"
)

//go:embed data/figures.txt
var figures string

// figuresOf reads one model's row. A price is never guessed from a similar name.
func figuresOf(plainName string) (profile config.Profile) {
	_, rest, ok := strings.Cut(figures, "\n"+plainName+" ")
	if !ok || strings.HasPrefix(plainName, "#") {
		return profile
	}
	row, _, _ := strings.Cut(rest, "\n")
	var usual, long config.Prices
	_, err := fmt.Sscan(row, &profile.ContextWindow, &profile.MaxOutput,
		&usual.Input, &usual.CacheRead, &usual.CacheWrite, &usual.Output,
		&usual.LongAbove, &long.Input, &long.CacheRead, &long.CacheWrite, &long.Output)
	if profile.Prices = &usual; err == nil {
		usual.Long = &long
	}
	return profile
}

var versionDash = pattern(`(\d)-(\d)`)

// siblings returns the ids of all models by the maker of a known one. The table has a paragraph for each maker.
func siblings(plainName string) (ids []string) {
	for maker := range strings.SplitSeq(figures, "\n\n") {
		if !strings.Contains("\n"+maker, "\n"+plainName+" ") {
			continue
		}
		for row := range strings.Lines(maker) {
			if id, _, _ := strings.Cut(row, " "); strings.HasPrefix(id, "claude") {
				ids = append(ids, id)
			} else if id[0] != '#' {
				ids = append(ids, versionDash().ReplaceAllString(id, "$1.$2"))
			}
		}
	}
	return ids
}

// cost is 0 if prices is nil.
func cost(prices *config.Prices, usage event.Usage) float64 {
	if prices == nil {
		return 0
	}
	if prices.Long != nil && usage.Input > prices.LongAbove {
		return cost(prices.Long, usage)
	}
	fresh := max(0, usage.Input-usage.Cached-usage.CacheWrite)
	return (float64(fresh)*prices.Input +
		float64(usage.Cached)*cmp.Or(prices.CacheRead, prices.Input) +
		float64(usage.CacheWrite)*cmp.Or(prices.CacheWrite, prices.Input) +
		float64(usage.Output)*prices.Output) / 1e6
}

// InputDollars is the price of so many tokens of input, none of them cached.
func (m *Model) InputDollars(tokens int) float64 {
	return cost(m.profile.Prices, event.Usage{Input: tokens})
}
