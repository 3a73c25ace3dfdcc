package harness

import (
	_ "embed"
	"fmt"
	"slices"
	"strings"

	"cinch/host/window"
	"cinch/internal/cli"
	"cinch/internal/event"
)

var (
	//go:embed prompts/transcript.md
	transcriptPrompt string
	//go:embed prompts/refused.md
	refusedPrompt string
)

const maxTranscriptBytes, maxWordsBytes, maxCallBytes = 60_000, 8000, 600

// Transcript tells a conversation to an agent that has not had it: its opening, and as much of its end as fits.
func Transcript(messages []*event.Message) string {
	if len(messages) == 0 {
		return ""
	}
	opening := tell(messages[0])
	var lines []string
	room := maxTranscriptBytes - len(opening)
	for i, m := range slices.Backward(messages[1:]) {
		line := tell(m)
		if room -= len(line); room < 0 {
			lines = append(lines, fmt.Sprintf("[%s left out]\n", cli.Count(i+1, "message")))
			break
		}
		lines = append(lines, line)
	}
	slices.Reverse(lines)
	return transcriptPrompt + window.Section("transcript", opening+strings.Join(lines, ""))
}

func tell(m *event.Message) (text string) {
	line := func(who, words string, limit int) {
		if shown := cli.Prefix(words, limit); len(shown) < len(words) {
			text += who + ": " + shown + " [cut]\n"
		} else if words != "" {
			text += who + ": " + words + "\n"
		}
	}
	switch m.Role {
	case event.User:
		if _, attached, _ := strings.Cut(m.Context, window.EndOfSurroundings); m.Text != "" && m.Model == "" {
			line("Attached", attached, maxWordsBytes)
		} else { // a summary, or a remark of the host's
			line("Note", m.Context, 3*maxWordsBytes)
		}
		line("User", m.Text, maxWordsBytes)
	case event.Tool:
		line("Result", m.Text, maxCallBytes)
	default:
		line("Agent", m.Text, maxWordsBytes)
		for _, call := range m.Calls {
			line("Call", call.Name+" "+call.Arguments, maxCallBytes)
		}
	}
	return text
}

// Explanation tells an agent why a call was refused, which the protocol's answer cannot.
func Explanation(refusal string) string { return refusedPrompt + refusal }
