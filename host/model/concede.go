package model

import (
	"fmt"
	"net/http"
	"slices"
	"strings"

	"cinch/host/model/wire"
	"cinch/internal/event"
)

var (
	blamesUsage   = pattern(`stream_options|include_usage`)
	blamesSummary = pattern(`(?i)reasoning[. ]summar`)
	blamesReplay  = pattern(`(?i)signature|encrypted[ _]content|thinking\W{0,2} block|reasoning_(content|details)|messages\W[^ ]*reasoning|type 'reasoning'|rs_\w+' not found|binding`)
	blamesEffort  = pattern(`(?i)effort|thinking|reasoning|encrypted content is not supported`)
	blamesOrder   = pattern(`(?i)must alternate|unexpected role|successive user`)
	blamesSchema  = pattern(`(?i)schema|parameters`)
	blamesImage   = pattern(`(?i)image|vision|multimodal`)
	toolIndex     = pattern(`function_declarations\[(\d+)\]`)
	plainIndex    = pattern(`tools[.\[](\d+)`)
)

// concede reports whether a rejection blames something that the request can do
// without, and has taken that out. Otherwise one image, signature or schema would
// end every later request. Each concession removes its own cause, so they are finite.
func (c *Chat) concede(f *failure, agent event.Agent) bool {
	if slices.Contains([]int{0, http.StatusUnauthorized, http.StatusPaymentRequired, http.StatusForbidden, http.StatusTooManyRequests}, f.status) {
		return false
	}
	r, sent := &c.request, c.request.Contents()
	// A server error or a 404 counts only if it plainly names the culprit, as llama.cpp's and OpenRouter's do.
	isInvalid := f.retries == 0 && f.status != http.StatusNotFound
	var change string
	switch tool := blamedTool(f, sent.Tools); {
	case tool != "":
		r.WithoutTools[tool], change = true, "without the tool "+tool
	case isInvalid && r.Format == wire.Chat && !r.WithoutUsage && blamesUsage().MatchString(f.body):
		r.WithoutUsage, change = true, "without asking for token counts"
	case isInvalid && r.Format == wire.Responses && r.Effort != "" && !r.WithoutSummary && blamesSummary().MatchString(f.body):
		r.WithoutSummary, change = true, "without asking for a summary of the reasoning"
	case f.retries == 0 && sent.HasReasoning && blamesReplay().MatchString(f.body):
		r.WithoutReasoningOf, change = setOf(agent.Messages), "without the earlier reasoning"
	case isInvalid && !r.WithoutReasoning && (r.Effort != "" || r.Format == wire.Responses) && blamesEffort().MatchString(f.body):
		r.WithoutReasoning, change = true, "without a reasoning effort"
	case !r.Alternates && blamesOrder().MatchString(f.body):
		r.Alternates, change = true, "with strictly alternating roles"
	case sent.HasImages && (isInvalid || blamesImage().MatchString(f.body)):
		r.WithoutImagesOf, change = setOf(agent.Messages), "without images"
	default:
		return false
	}
	r.Reset()
	c.onNotice(fmt.Sprintf("%s; sending the request again %s.", f.cause, change))
	return true
}

// blamedTool returns the tool whose schema a provider rejects, by name or by place.
func blamedTool(f *failure, tools []string) string {
	if f.status != http.StatusBadRequest && f.status != http.StatusUnprocessableEntity || !blamesSchema().MatchString(f.body) {
		return ""
	}
	for _, name := range tools {
		if strings.Contains(f.body, "function '"+name+"'") {
			return name
		}
	}
	if index := append(numbers(toolIndex(), f), numbers(plainIndex(), f)...); len(index) > 0 && index[0] < len(tools) {
		return tools[index[0]]
	}
	return ""
}

func setOf(messages []*event.Message) map[*event.Message]bool {
	set := map[*event.Message]bool{}
	for _, m := range messages {
		set[m] = true
	}
	return set
}
