package model

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"regexp"
	"strconv"
	"strings"

	"cinch/host/model/wire"
)

// An Overflow is the error for a request that the provider found too long, or cut.
type Overflow struct {
	// Window is the limit that the provider stated or showed, or 0.
	Window int
	// Cause is for the user.
	Cause string
}

func (o *Overflow) Error() string { return fmt.Sprintf("the request is too long: %s", o.Cause) }

// How providers word it; the tests have examples.
var (
	tooLong = pattern(`(?i)context_length_exceeded|exceed_context_size|request_too_large|(prompt|input) (is )?too long|too many (input )?tokens` +
		`|maximum (context|prompt) (length|limit)|exceed\w* (the )?[\w' ]{0,30}context[ _](size|window|length|limit)|context (size|window|length) (has been )?exceeded` +
		`|(longer|greater) than the [\w' ]{0,20}context length|exceeds the maximum number of tokens|reduce the length of the messages` +
		`|prompt token count of \d+ exceeds|tokens exceed the configured limit|context length of only|exceeded model token limit`)
	statedWindow = pattern(`(?i)(?:"n_ctx": ?|maximum (?:context|prompt) length(?: is| of|:)? \(?|tokens > |\d+ \+ \d+ > |tokens allowed \(|limit of |limit is |token limit: ` +
		`|context (?:size|length|window) (?:\(|of only |of |is ))(\d[\d,]*)`)

	noRoomForOutput = pattern(`(\d+) \+ \d+ > (\d+)`)
	outputAboveMost = pattern(`max_tokens: \d+ > (\d+)`)
	blamesOutput    = pattern(`(?i)max_(completion_)?tokens|in the completion|output tokens`)
)

// overflowOf returns nil if the request's length is not what failed.
func overflowOf(f *failure) *Overflow {
	// A rate limit may speak of too many tokens too.
	if f.status != http.StatusRequestEntityTooLarge && (f.status == http.StatusTooManyRequests || !tooLong().MatchString(f.body)) {
		return nil
	}
	overflow := &Overflow{Cause: f.cause}
	if stated := numbers(statedWindow(), f); stated != nil && stated[0] >= minOutput {
		overflow.Window = stated[0]
	}
	return overflow
}

// numbers returns the groups of a match in what the provider said, or nil.
func numbers(expression *regexp.Regexp, f *failure) (found []int) {
	for i, group := range expression.FindStringSubmatch(f.cause + "\n" + f.body) {
		if n, _ := strconv.Atoi(strings.ReplaceAll(group, ",", "")); i > 0 {
			found = append(found, n)
		}
	}
	return found
}

const (
	defaultOutput = 16_000
	mostOutput    = 64_000
	// minOutput is the least room in which a reply is worth asking for.
	minOutput = 512
)

// maxOutput is the limit on a reply, for the format that requires one.
func (m *Model) maxOutput(ctx context.Context) int {
	return max(1, min(cmp.Or(m.profile.MaxOutput, defaultOutput), mostOutput, m.Window(ctx)/4))
}

// ReplyTokens is how much of the window a request must leave free.
func (m *Model) ReplyTokens(ctx context.Context) int {
	if m.provider.format == wire.Messages {
		return m.maxOutput(ctx)
	}
	return defaultOutput
}

// lowerOutput reports whether the limit on the reply was rejected, and is now lower.
func (c *Chat) lowerOutput(f *failure) bool {
	if c.request.Format != wire.Messages || f.status != http.StatusBadRequest || !blamesOutput().MatchString(f.body) {
		return false
	}
	lower := c.request.MaxOutput / 2 // which also leaves room for the rounds to come
	if stated := numbers(outputAboveMost(), f); stated != nil {
		lower = stated[0]
	} else if stated := numbers(noRoomForOutput(), f); stated != nil {
		lower = min(lower, stated[1]-stated[0])
	} else if !tooLong().MatchString(f.body) && strings.Contains(f.body, "budget_tokens") {
		return false
	}
	if lower < minOutput || lower >= c.request.MaxOutput {
		return false
	}
	c.request.MaxOutput = lower
	c.request.Reset()
	return true
}
