package proc

import (
	"strings"
	"sync"
)

// A Tail keeps the end of a process's stderr: more than is shown, so that a secret is still
// whole when it is looked for. Its zero value is ready to use.
type Tail struct {
	mu   sync.Mutex
	data []byte
}

func (t *Tail) Write(data []byte) (int, error) {
	const keep = 8 << 10
	t.mu.Lock()
	defer t.mu.Unlock()
	t.data = append(t.data, data...)
	t.data = t.data[max(0, len(t.data)-keep):]
	return len(data), nil
}

// LastWords returns a clause to end an error with, or "" if the process has said nothing.
func (t *Tail) LastWords(redact func(string) string) string {
	const shown = 600
	t.mu.Lock()
	defer t.mu.Unlock()
	text := strings.Join(strings.Fields(redact(string(t.data))), " ")
	if text == "" {
		return ""
	}
	return ", saying: " + strings.ToValidUTF8(text[max(0, len(text)-shown):], "")
}
