package terminal

import (
	"bytes"
	"fmt"
	"regexp"
	"strings"
	"sync"
	"time"

	"cinch/internal/cli"
)

const (
	// A report shows this much of the start and of the end of new output.
	headBytes = 6 << 10
	tailBytes = 14 << 10
	// maxOpenLineBytes bounds a line that is still being drawn.
	maxOpenLineBytes = 64 << 10

	concealed = "[typed by the user]"
)

// output is a job's cleaned output. Its memory is bounded: all of it goes to
// the log, and only the two ends of what has not been reported are kept.
type output struct {
	mu      sync.Mutex
	log     jobLog
	written time.Time
	// open is the raw text after the last line end, and reported how much of its
	// cleaned form a report has shown.
	open     []byte
	reported string
	scratch  []byte
	secrets  []string
	echo     string

	head, tail []byte
	// dropped counts the bytes between head and tail. lines counts all lines so
	// far, and firstLine is the number of the one at which head starts.
	dropped          int64
	lines, firstLine int
	watchers         map[chan struct{}]*regexp.Regexp
}

func newOutput() *output { return &output{firstLine: 1, watchers: map[chan struct{}]*regexp.Regexp{}} }

func (o *output) Write(data []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	raw := data
	if rest, ok := bytes.CutPrefix(data, []byte(o.echo)); ok && o.echo != "" {
		raw = append([]byte(concealed+"\n"), rest...)
	}
	o.written, o.open, o.echo = time.Now(), append(o.open, raw...), ""
	end := bytes.LastIndexByte(o.open, '\n') + 1
	if len(o.open)-end > maxOpenLineBytes {
		if redrawn := bytes.LastIndexByte(o.open[:len(o.open)-1], '\r'); redrawn > end {
			o.open = append(o.open[:end], o.open[redrawn:]...)
		} else {
			end = len(o.open)
		}
	}
	o.commit(end)
	if len(o.watchers) > 0 {
		o.notify(o.scratch, o.openLine())
	}
	return len(data), nil
}

// openLine returns the cleaned text after the last line end.
func (o *output) openLine() []byte {
	text, _ := clean(nil, o.open)
	return o.withoutSecrets(text)
}

func (o *output) withoutSecrets(text []byte) []byte {
	for _, secret := range o.secrets {
		text = bytes.ReplaceAll(text, []byte(secret), []byte(concealed))
	}
	return text
}

// commit moves the first bytes of open into the log and the unreported output.
func (o *output) commit(length int) {
	text, redrawn := clean(o.scratch[:0], o.open[:length])
	text = o.withoutSecrets(text)
	if o.scratch = text; length == 0 {
		return
	}
	o.takeBack(redrawn)
	o.open = append(o.open[:0], o.open[length:]...)
	o.log.write(text)
	o.lines += bytes.Count(text, []byte{'\n'})
	text, o.reported = bytes.TrimPrefix(text, []byte(o.reported)), ""

	room := min(headBytes-len(o.head), len(text))
	if len(o.tail) > 0 || o.dropped > 0 {
		room = 0
	}
	o.head, o.tail = append(o.head, text[:room]...), append(o.tail, text[room:]...)
	if excess := len(o.tail) - tailBytes; excess > 0 {
		o.dropped, o.tail = o.dropped+int64(excess), append(o.tail[:0], o.tail[excess:]...)
	}
}

// takeBack drops unreported lines that are being drawn again. The log keeps them.
func (o *output) takeBack(lines int) {
	for ; lines > 0 && o.dropped == 0 && len(o.tail) == 0; lines-- {
		o.head = o.head[:lastLineStart(o.head)]
	}
	for ; lines > 0; lines-- {
		o.tail = o.tail[:lastLineStart(o.tail)]
	}
}

func (o *output) close() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.commit(len(o.open))
	o.log.close()
	o.open, o.scratch = nil, nil
}

// take returns what is new since the last call.
func (o *output) take() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	head, tail := o.head, o.tail
	text := string(head) + string(tail)
	if o.dropped > 0 {
		// Cut at line ends, unless the lines are very long.
		if end := bytes.LastIndexByte(head, '\n') + 1; end > headBytes/2 {
			head = head[:end]
		}
		if start := bytes.IndexByte(tail, '\n') + 1; start < tailBytes/2 {
			tail = tail[start:]
		}
		first, last := o.firstLine+bytes.Count(head, []byte{'\n'}), o.lines-bytes.Count(tail, []byte{'\n'})
		missing := o.dropped + int64(len(o.head)+len(o.tail)-len(head)-len(tail))
		text = fmt.Sprintf("%s\n[Lines %d-%d (%d bytes) are left out. %s]\n%s",
			bytes.TrimSuffix(head, []byte{'\n'}), first, max(first, last), missing, o.log.remark(), tail)
	}
	open := string(o.openLine())
	fresh := strings.TrimPrefix(open, o.reported)
	shown := cli.Prefix(fresh, headBytes)
	if o.reported = open[:len(open)-len(fresh)+len(shown)]; len(shown) < len(fresh) {
		fresh = shown + "\n[This line goes on. get_terminal_output has more of it.]"
	}
	o.head, o.tail, o.dropped, o.firstLine = nil, nil, 0, o.lines+1
	return strings.ToValidUTF8(text+fresh, "?")
}

// watch returns a channel that is closed once unreported output matches.
func (o *output) watch(pattern *regexp.Regexp) (matched chan struct{}, stop func()) {
	if pattern == nil {
		return nil, func() {}
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	matched = make(chan struct{})
	o.watchers[matched] = pattern
	o.notify(append(bytes.Clone(o.head), o.tail...), bytes.TrimPrefix(o.openLine(), []byte(o.reported)))
	return matched, func() {
		o.mu.Lock()
		defer o.mu.Unlock()
		delete(o.watchers, matched)
	}
}

func (o *output) notify(lines, open []byte) {
	for matched, pattern := range o.watchers {
		if len(lines) > 0 && pattern.Match(lines) || len(open) > 0 && pattern.Match(open) {
			close(matched)
			delete(o.watchers, matched)
		}
	}
}

func (o *output) lastWrite() time.Time {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.written
}

// prompt returns the last line, if it has no end yet.
func (o *output) prompt() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return string(o.openLine())
}

// conceal keeps a typed line out of all later output. Of a short one only the
// echo goes: blanking every "y" would garble the rest, and give it away.
func (o *output) conceal(line string, echoes bool) {
	const minSecretBytes = 4
	o.mu.Lock()
	defer o.mu.Unlock()
	if len(line) >= minSecretBytes {
		o.secrets = append(o.secrets, line)
	} else if echoes {
		o.echo = line + "\r\n"
	}
}
