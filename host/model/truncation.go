package model

import (
	"cmp"
	"fmt"
	"math/bits"

	"cinch/host/model/wire"
)

// A gauge notices a server that cuts a prompt in silence, from token counts that
// are too low for the request. Many servers report counts that mean nothing:
// none, a token or two, or always the same. So a low count is proof only from a
// server whose counts have been seen to follow the requests.
type gauge struct {
	// last is the latest count that suited its request, and lastLeast that request's LeastTokens.
	last, lastLeast int
	// followed is how many counts in a row suited their requests and grew with them.
	followed  int
	highest   int
	hasVaried bool
}

type finding int

const (
	whole finding = iota
	perhapsCut
	surelyCut
)

const (
	// minCount is less than any server that cuts would keep.
	minCount = 512
	// minWindow is about the smallest window in use.
	minWindow = 2000
	// maxSpread is how many times LeastTokens a true count may be.
	maxSpread = 6
	// minGrowth is how much a request must grow before its count has to.
	minGrowth = 200
)

// read judges the count that a server gave for a request.
func (g *gauge) read(count int, sent wire.Contents, isLocal bool) finding {
	grown, added := count-g.last, sent.LeastTokens-g.lastLeast
	g.hasVaried = g.hasVaried || g.followed > 0 && grown != 0
	isLow, isFull, isTrusted := count < sent.LeastTokens*4/5, isWindowSize(count), g.followed >= 2
	// Providers drop old reasoning, and a gateway's backends count differently,
	// so a count that merely stalls needs more to back it.
	hasStalled := g.followed > 0 && sent.IsExtension && !sent.HasReasoning && added >= minGrowth && grown < added/2
	switch {
	case count < minCount && isLow:
	case isLow && (isTrusted || isFull && (isLocal || g.hasVaried)):
		return surelyCut
	case hasStalled && (isFull && g.hasVaried || isTrusted && (isLocal || grown == 0)):
		return surelyCut
	case !isLow:
		g.calibrate(count, sent.LeastTokens)
	case isFull || g.hasVaried || g.followed == 0 && count >= minWindow:
		return perhapsCut
	}
	return whole
}

func (g *gauge) calibrate(count, least int) {
	grown, added := count-g.last, least-g.lastLeast
	const framing = 100 // of the messages that a round adds
	switch {
	case count > maxSpread*least+framing:
		g.followed = 0
	case g.followed == 0:
		g.followed = 1
	case added > 0 && grown > 0 && grown >= added*4/5 && grown <= maxSpread*added+framing:
		g.followed++
	}
	g.last, g.lastLeast, g.highest = count, least, max(g.highest, count)
}

// isWindowSize reports whether a count is a power of two, or just short of one.
func isWindowSize(count int) bool {
	return count >= minWindow && count >= powerOfTwoFrom(count)*99/100
}

func powerOfTwoFrom(n int) int { return 1 << bits.Len(uint(n-1)) }

// checkTruncation returns an [*Overflow] if the server surely cut the latest request.
func (c *Chat) checkTruncation(count int) error {
	p := c.model.provider
	finding := c.gauge.read(count, c.request.Contents(), p.Local != "")
	if finding == whole {
		return nil
	}
	fix := cmp.Or(localServers[p.Local].fix, "raise the server's context length (OLLAMA_CONTEXT_LENGTH for Ollama, --ctx-size for llama.cpp), or give it with --context-window")
	if finding == perhapsCut {
		c.tellOnce(fmt.Sprintf("%s counts far fewer tokens than it was sent, so it may have truncated the prompt; %s.", p.address, fix))
		return nil
	}
	window := max(count, c.gauge.highest)
	if isWindowSize(count) {
		window = powerOfTwoFrom(count)
	}
	cause := fmt.Sprintf("%s truncated the prompt to %d tokens; %s", p.address, count, fix)
	c.tellOnce(fmt.Sprintf("%s truncates prompts to fit its window; %s.", p.address, fix))
	return &Overflow{Window: window, Cause: cause}
}
