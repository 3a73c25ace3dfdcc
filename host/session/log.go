package session

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"iter"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"cinch/internal/event"
	"cinch/internal/history"
)

const (
	maxLiveEvents = 4096
	// keptEvents stay in memory. A follower that is further behind reads the file.
	keptEvents = 64
	// tellingBytes is how much of a secret's start is taken for it.
	tellingBytes = 16
)

// A Log is a session's events: in its file, and the latest in memory for those who follow.
// A follower reads at its own pace, and never holds up the writer.
type Log struct {
	mu sync.Mutex
	// secrets has the longest first, as one may begin another.
	secrets []string
	file    io.WriteCloser
	buffer  bytes.Buffer
	// broken is set after a failed write, since a torn line must stay the last.
	broken error
	seq    int
	state  event.State
	entry  history.Entry
	// path is empty if the events are not stored.
	path   string
	events []event.Event
	// live holds the latest events that are not stored. A follower that falls
	// further behind misses some, and nothing else.
	live        []event.Event
	liveDropped int
	// grown is closed, and replaced, when there is a new event. It is nil once the log is closed.
	grown chan struct{}
}

func newLog(file io.WriteCloser, path string, secrets []string) *Log {
	log := &Log{file: file, path: path, grown: make(chan struct{})}
	for _, secret := range secrets {
		// A placeholder such as "sk-no-key-required" may stand in the user's own files.
		if len(secret) >= 16 && strings.ContainsAny(secret, "0123456789") {
			log.Hide(secret)
		}
	}
	return log
}

// Hide keeps secrets out of all later events, also as JSON spells them, and JSON within that.
func (l *Log) Hide(secrets ...string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, secret := range secrets {
		for range 3 {
			if secret != "" && !slices.Contains(l.secrets, secret) {
				l.secrets = append(l.secrets, secret)
			}
			quoted, _ := l.marshal(secret) // a string always encodes
			secret = string(quoted[1 : len(quoted)-len("\"\n")])
		}
	}
	slices.SortFunc(l.secrets, func(a, b string) int { return len(b) - len(a) })
}

// Redact hides the secrets in a text that is stored elsewhere.
func (l *Log) Redact(text string) string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.redact(text)
}

func (l *Log) redact(text string) string {
	for _, secret := range l.secrets {
		text = strings.ReplaceAll(text, secret, "[redacted]")
		for n := len(secret) - 1; n >= tellingBytes && strings.Contains(text, secret[:tellingBytes]); n-- {
			text = strings.ReplaceAll(text, secret[:n]+"…", "[redacted]…") // as a shortened line ends
		}
	}
	return text
}

// Append numbers an event and writes it, without the secrets. Followers get
// the event even if the write fails.
func (l *Log) Append(e event.Event) (seq int, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.seq++
	e.Seq, e.Time = l.seq, time.Now().UTC()
	if agent := l.state.Agents[e.Agent]; agent != nil {
		e.Parent = agent.Last
	} else if e.Start != nil && l.state.Agents[e.Start.Parent] != nil {
		e.Parent = l.state.Agents[e.Start.Parent].Last
	}
	err = l.write(&e)
	l.apply(e)
	l.wake()
	return e.Seq, err
}

func (l *Log) write(e *event.Event) error {
	line, err := l.encode(e)
	if err == nil && l.broken == nil {
		_, err = l.file.Write(line)
	}
	if err != nil {
		l.broken = fmt.Errorf("cannot write the session's log: %w", err)
	}
	return l.broken
}

// marshal returns a line that is good until the next.
func (l *Log) marshal(value any) ([]byte, error) {
	l.buffer.Reset()
	encoder := json.NewEncoder(&l.buffer)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(value)
	return l.buffer.Bytes(), err
}

// jsonString takes in the colon after a key.
var jsonString = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`"(?:[^"\\]|\\.)*":?`) })

// encode also redacts e, so that the model's context stays what the file says.
func (l *Log) encode(e *event.Event) ([]byte, error) {
	line, err := l.marshal(e)
	mayHold := func(secret string) bool { return bytes.Contains(line, []byte(secret[:min(len(secret), tellingBytes)])) }
	if err != nil || !slices.ContainsFunc(l.secrets, mayHold) {
		return line, err
	}
	line = jsonString().ReplaceAllFunc(line, func(quoted []byte) []byte { // a secret may look like a key or a number
		if bytes.HasSuffix(quoted, []byte(":")) {
			return quoted
		}
		return []byte(`"` + l.redact(string(quoted[1:len(quoted)-1])) + `"`)
	})
	*e = event.Event{}
	return line, json.Unmarshal(line, e)
}

// Notice logs a remark for the user. A failure to write shows at the next message.
func (l *Log) Notice(agent, text string) {
	_, _ = l.Append(event.Event{Agent: agent, Type: event.TypeNotice, Text: text})
}

// Live shows text to those who follow now, and stores nothing.
func (l *Log) Live(agent string, kind event.Type, text string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	// Its Parent places it among the stored events.
	l.live = append(l.live, event.Event{Parent: l.seq, Agent: agent, Type: kind, Time: time.Now().UTC(), Text: l.redact(text)})
	if excess := len(l.live) - maxLiveEvents; excess > 0 {
		l.live, l.liveDropped = l.live[excess:], l.liveDropped+excess
	}
	l.wake()
}

func (l *Log) wake() {
	if l.grown != nil {
		close(l.grown)
		l.grown = make(chan struct{})
	}
}

// Agent returns an agent's state as it is now.
func (l *Log) Agent(id string) event.Agent {
	l.mu.Lock()
	defer l.mu.Unlock()
	if agent := l.state.Agents[id]; agent != nil {
		return *agent
	}
	return event.Agent{}
}

// Title returns the session's, or "".
func (l *Log) Title() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.state.Title
}

func (l *Log) apply(e event.Event) {
	if len(l.events) >= 2*keptEvents && l.path != "" && l.broken == nil {
		l.events = slices.Clone(l.events[len(l.events)-keptEvents:])
	}
	l.seq, l.events = e.Seq, append(l.events, e)
	l.state.Apply(e)
	l.entry.Add(e)
}

// length is the Seq of the latest event.
func (l *Log) length() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.seq
}

// catchUp yields from the file the events that have left memory.
// If the file is gone, so are they.
func (l *Log) catchUp(after, until int, yield func(event.Event) bool) (more bool) {
	more = true
	if after < until {
		_, _ = history.Read(l.path, history.Position{}, func(e event.Event) bool {
			more = e.Seq <= after || yield(e)
			return more && e.Seq < until
		})
	}
	return more
}

// Follow yields the events after a sequence number, and then each new one,
// until the log is closed or ctx ends.
func (l *Log) Follow(ctx context.Context, after int) iter.Seq[event.Event] {
	l.mu.Lock()
	nextLive := l.liveDropped + len(l.live)
	l.mu.Unlock()
	return func(yield func(event.Event) bool) {
		for next := max(0, after); ; {
			l.mu.Lock()
			seen, gone := next, l.seq-len(l.events)
			stored, live, grown := l.events[min(max(0, next-gone), len(l.events)):], l.live[max(0, nextLive-l.liveDropped):], l.grown
			next, nextLive = max(next, l.seq), l.liveDropped+len(l.live)
			l.mu.Unlock()
			if !l.catchUp(seen, gone, yield) {
				return
			}
			for len(stored)+len(live) > 0 {
				from := &stored
				if len(stored) == 0 || len(live) > 0 && live[0].Parent < stored[0].Seq {
					from = &live
				}
				if !yield((*from)[0]) {
					return
				}
				*from = (*from)[1:]
			}
			if grown == nil {
				return
			}
			select {
			case <-grown:
			case <-ctx.Done():
				return
			}
		}
	}
}

// index saves the next list of sessions from reading this log.
func (l *Log) index(id string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.path != "" && l.broken == nil {
		l.entry.Save(id)
	}
}

func (l *Log) close() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	close(l.grown)
	l.grown = nil
	return l.file.Close()
}

// asker returns the agent whose approval or question is open under seq.
func (l *Log) asker(seq int) string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.state.Open[seq].Agent
}
