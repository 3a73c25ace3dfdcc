// Package memory is the MCP server that keeps an agent's notes: for the user,
// for a repository and for a session. docs/memory.md gives the stored layout.
package memory

import (
	"context"
	"crypto/rand"
	"embed"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"cinch/internal/effect"
	"cinch/internal/serverkit"
	"cinch/internal/xdg"
)

//go:embed prompts
var prompts embed.FS

const (
	connectionPrefix = "connection-"
	// abandonedAfter is how long the session notes of a killed server are kept.
	abandonedAfter = 30 * 24 * time.Hour
)

type server struct {
	connections serverkit.State[connection]
}

// A connection stands in for the session of a client that names none.
type connection struct {
	once sync.Once
	id   string
}

// Server returns the server.
func Server() serverkit.Server {
	s := &server{}
	return serverkit.Server{
		Name:     "memory",
		Summary:  "Notes that outlast a conversation",
		Prompts:  prompts,
		Tools:    []serverkit.Tool{serverkit.NewTool(memorySpec, s.plan)},
		Context:  s.context,
		Offer:    effect.Offer{Context: effect.AtStart, Sources: []string{"memory/user", "memory/repos", "memory/sessions/*"}},
		Stop:     s.stop,
		Commands: commands(),
	}
}

func (s *server) storeOf(call *serverkit.Call) (store, error) {
	if call.Session != "" {
		return newStore(call.Workspace.Dir, call.Session)
	}
	c := s.connections.For(call)
	c.once.Do(func() { c.id = connectionPrefix + strings.ToLower(rand.Text()) })
	return newStore(call.Workspace.Dir, c.id)
}

func (s *server) context(_ context.Context, call *serverkit.Call) string {
	notes, err := s.storeOf(call)
	if err != nil {
		return ""
	}
	return notes.digest()
}

// stop removes the session notes that no client can reach again.
func (s *server) stop() {
	for c := range s.connections.All() {
		dir := xdg.SessionNotes(c.id)
		_ = os.RemoveAll(dir)
		removeAbandoned(filepath.Dir(dir))
	}
}

func removeAbandoned(sessions string) {
	entries, _ := os.ReadDir(sessions)
	for _, entry := range entries {
		if !strings.HasPrefix(entry.Name(), connectionPrefix) {
			continue
		}
		if info, err := entry.Info(); err == nil && time.Since(info.ModTime()) > abandonedAfter {
			_ = os.RemoveAll(filepath.Join(sessions, entry.Name()))
		}
	}
}
