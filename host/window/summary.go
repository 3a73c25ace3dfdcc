package window

import (
	"cmp"
	"context"
	"embed"
	"fmt"
	"slices"
	"strings"

	"cinch/internal/cli"
	"cinch/internal/event"
)

//go:embed prompts
var prompts embed.FS

func text(name string) string {
	data, err := prompts.ReadFile("prompts/" + name + ".md")
	if err != nil {
		panic(err)
	}
	return strings.TrimSpace(string(data))
}

// Section sets a text off from its neighbours in a prompt. It is empty if the text is,
// and the text cannot end it early.
func Section(name, content string) string {
	if content = strings.TrimRight(content, "\n"); content == "" {
		return ""
	}
	tag, _, _ := strings.Cut(name, " ")
	return "<" + name + ">\n" + strings.ReplaceAll(content, "</"+tag+">", `<\/`+tag+">") + "\n</" + tag + ">\n"
}

// summarise replaces the messages before keep, unless those are only one.
func (k *Keeper) summarise(ctx context.Context, agent event.Agent, keep int, focus string) (done bool, err error) {
	const maxSummaryBytes = 24_000
	old, free := agent.Messages[:keep], k.free(agent)
	if len(old) < 2 && (len(old) == 0 || len(agent.Requests) < 2) {
		return false, nil
	}
	limit := min(free/6, maxSummaryBytes)
	orders := fmt.Sprintf(text("summarise"), max(20, limit/8)) + "\n" + Section("focus", focus)
	request := event.Agent{Start: &event.Start{System: text("summariser")}}
	record := transcript(old, k.measuredRoom(agent)-startBytes(request.Start)-2*itemBytes-sizeOf(orders))
	request.Messages = []*event.Message{{Role: event.User, Context: Section("transcript", record), Text: orders}}
	reply, err := k.Summarise(ctx, request, Tokens(startBytes(request.Start)+MessageBytes(request.Messages...)))
	if err != nil {
		return false, err
	}
	summary := &event.Message{Role: event.User, Model: reply.Model, Usage: reply.Usage}
	notes := cmp.Or(strings.TrimSpace(reply.Text), transcript(old, limit))
	summary.Context = shorten(k.Surroundings(ctx), max(free/4, leastResultBytes)) + text("compacted") + "\n" + Section("summary", shorten(notes, limit)) + Section("todo-list", agent.Todos)
	k.carryRequests(summary, agent, keep, free/6)
	return true, k.commit(&event.Compaction{Replaced: keep, Summary: summary})
}

// carryRequests adds the user's own words that are not kept anyway: the open requests
// whole, and then, within limit, what came with those and the earlier ones.
func (k *Keeper) carryRequests(summary *event.Message, agent event.Agent, keep, limit int) {
	_, firstOpen := k.openRequests(agent)
	var carried string
	carry := func(content string, wrap func(string) string) {
		if content != "" && (sizeOf(wrap(content)) <= limit || limit >= leastResultBytes) {
			content = wrap(Spill(content, limit-itemBytes))
			carried, limit = content+carried, limit-sizeOf(content)
		}
	}
	for i, request := range slices.Backward(agent.Requests) {
		switch {
		case slices.Contains(agent.Messages[keep:], request.Message):
		case i >= firstOpen && i >= agent.Answered:
			summary.Text = strings.TrimSpace(request.Text + "\n\n" + summary.Text)
			if size := imageBytes * len(request.Images); size <= limit {
				summary.Images, limit = append(summary.Images, request.Images...), limit-size
			}
			_, attached, _ := strings.Cut(request.Context, EndOfSurroundings)
			carry(attached, func(text string) string { return text + "\n" })
		default:
			name := fmt.Sprintf("earlier-request answered=%t", i < agent.Answered)
			carry(request.Text, func(text string) string { return Section(name, text) })
		}
	}
	summary.Context += carried
}

// EndOfSurroundings stands in a request's context before what the user attached.
const EndOfSurroundings = "The user attached:\n"

// transcript tells some messages as text, so that a model without the tools can read
// them. To stay within limit it clips the long ones, and at last leaves out the middle.
func transcript(messages []*event.Message, limit int) string {
	const leastClip = 200
	for clip := max(leastClip, limit/4); ; clip /= 2 {
		var out strings.Builder
		for _, m := range messages {
			switch m.Role {
			case event.User: // which may be the last summary
				out.WriteString("User: " + shorten(m.Context, limit/4) + shorten(m.Text, max(clip, limit/8)) + "\n")
			case event.Tool:
				out.WriteString("Result: " + shorten(m.Text, clip) + "\n")
			default:
				out.WriteString("Agent: " + shorten(m.Text, 2*clip) + "\n")
			}
			for _, call := range m.Calls {
				out.WriteString("Call: " + call.Name + " " + shorten(call.Arguments, clip) + "\n")
			}
		}
		if sizeOf(out.String()) <= limit || clip <= leastClip {
			return shorten(out.String(), limit)
		}
	}
}

// shorten keeps a text's start and end.
func shorten(text string, limit int) string {
	head, tail, isCut := ends(text, limit, 2)
	if !isCut {
		return text
	}
	return head + "\n[...]\n" + tail
}

// ends returns about limit bytes, as measured, from both ends of a text, of which the
// tail gets so many sixths. It cuts at line ends where there are any.
func ends(text string, limit, tailSixths int) (head, tail string, isCut bool) {
	size := sizeOf(text)
	if size <= limit {
		return text, "", false
	}
	for keep := max(0, int(int64(limit)*int64(len(text))/int64(size))); ; keep -= keep/8 + 1 {
		head, tail = cli.Prefix(text, max(0, keep-keep*tailSixths/6)), strings.ToValidUTF8(text[len(text)-max(0, keep)*tailSixths/6:], "")
		if keep <= 0 || sizeOf(head)+sizeOf(tail) <= limit {
			break
		}
	}
	if at := strings.LastIndexByte(head, '\n'); at > len(head)/2 {
		head = head[:at]
	}
	if at := strings.IndexByte(tail, '\n'); at < len(tail)/2 {
		tail = tail[at+1:]
	}
	return head, tail, true
}
