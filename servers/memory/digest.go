package memory

import (
	_ "embed"
	"fmt"
	"slices"
	"strings"

	"cinch/internal/cli"
	"cinch/internal/serverkit"
	"cinch/internal/workspace"
)

const (
	digestBytes = 4000
	// leastQuoteBytes is the least of a long note that is worth quoting.
	leastQuoteBytes = 400
	cutRemark       = "[Cut here; view the note for the rest.]\n"
)

//go:embed prompts/digest.md
var digestPreface string

// digest returns what an agent is told of its notes at the start: the newest of
// the user's and the repository's, and the names of the others.
func (s store) digest() string {
	user, repo, session := &quoter{entries: s.newest(s.user)}, &quoter{entries: s.newest(s.repo)}, s.newest(s.session)
	sections := []func(limit int) string{
		user.within, repo.within,
		func(limit int) string { return names("Notes of this session", session, limit) },
	}
	room := digestBytes - len(digestPreface)
	texts := make([]string, len(sections))
	for i, section := range sections {
		texts[i] = section(room)
	}
	for i, limit := range serverkit.Share(room, texts) {
		if len(texts[i]) > limit {
			texts[i] = sections[i](limit)
		}
	}
	if body := strings.Join(texts, ""); body != "" {
		return digestPreface + strings.TrimSuffix(body, "\n")
	}
	return ""
}

// newest lists what it can of a scope, the latest change first.
func (s store) newest(in scope) []entry {
	entries, _ := s.list(place{scope: in})
	slices.SortStableFunc(entries, func(a, b entry) int { return b.info.ModTime().Compare(a.info.ModTime()) })
	return entries
}

// A quoter quotes a scope's notes, and reads only those that it may have room for.
type quoter struct {
	entries []entry
	quotes  []string
}

// within quotes as many notes as fit, in order, and names the rest in up to a quarter of limit.
func (q *quoter) within(limit int) string {
	leftOut := func(from int) string { return names("Not shown", q.entries[from:], limit/4) }
	count := 0
	for least := 0; count < len(q.entries); count++ {
		if count == len(q.quotes) {
			q.quotes = append(q.quotes, quote(q.entries[count]))
		}
		least += min(len(q.quotes[count]), leastQuoteBytes)
		if least > limit-limit/4 && least+len(leftOut(count+1)) > limit {
			break
		}
	}
	var out strings.Builder
	rest := leftOut(count)
	for i, limit := range serverkit.Share(limit-len(rest), q.quotes[:count]) {
		out.WriteString(clip(q.quotes[i], limit))
	}
	return out.String() + rest
}

// quote marks each line of a note, so that none can pass for the digest's own or for another note.
func quote(e entry) string {
	n, err := load(e.place)
	if err != nil {
		return fmt.Sprintf("%s [cannot be read: %v]\n", e.place, workspace.Cause(err))
	}
	var out strings.Builder
	fmt.Fprintf(&out, "%s (%s)\n", e.place, e.day())
	for line := range strings.Lines(terminated(n.text)) {
		if strings.TrimSpace(line) != "" && out.Len() <= digestBytes {
			out.WriteString("> " + line)
		}
	}
	return out.String()
}

// clip cuts a quote at the end of a line, unless that would waste half of limit.
func clip(quote string, limit int) string {
	if len(quote) <= limit {
		return quote
	}
	kept := cli.Prefix(quote, limit-len(cutRemark)-1)
	if end := strings.LastIndexByte(kept, '\n'); end > limit/2 {
		kept = kept[:end]
	}
	return terminated(kept) + cutRemark
}

// names is a remark of at most limit bytes that names notes, and counts those that it has no room for.
func names(label string, entries []entry, limit int) string {
	if len(entries) == 0 {
		return ""
	}
	const roomForCount = len(" 1000000 more in /memories/session/]\n")
	out := "[" + label + ":"
	for i, e := range entries {
		name := " " + e.String() + ","
		if len(out)+len(name)+roomForCount > limit {
			return fmt.Sprintf("%s %d more in %s/]\n", out, len(entries)-i, e.prefix)
		}
		out += name
	}
	return strings.TrimSuffix(out, ",") + "]\n"
}
