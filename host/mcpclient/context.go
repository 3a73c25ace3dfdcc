package mcpclient

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/sourcegraph/conc/iter"

	"cinch/internal/effect"
	"cinch/internal/xdg"
)

// contextTimeout keeps a busy server from holding up a round.
const contextTimeout = 2 * time.Second

// Context gathers what the bundled servers offer for the caller's prompt on some
// occasions. It leaves out any server that fails, or has no tool that the caller mayUse.
func (p *Pool) Context(ctx context.Context, caller effect.Caller, mayUse func(*Tool) bool, occasions ...effect.Occasion) string {
	var offering []*server
	for _, s := range p.servers() {
		_, l, _ := s.state()
		isDue := l != nil && slices.Contains(occasions, l.Offer.Context) && (s.connection() != nil || isWorthStarting(l.Offer, caller.Session))
		if isDue && slices.ContainsFunc(p.Tools(), func(t *Tool) bool { return t.server == s && mayUse(t) }) {
			offering = append(offering, s)
		}
	}
	if len(offering) == 0 {
		return ""
	}
	ctx, cancel := context.WithTimeout(ctx, contextTimeout)
	defer cancel()
	texts := iter.Mapper[*server, string]{MaxGoroutines: len(offering)}.Map(offering, func(s **server) string { return (*s).offeredContext(ctx, caller) })
	return strings.Join(slices.DeleteFunc(texts, func(text string) bool { return text == "" }), "\n\n")
}

func isWorthStarting(offer effect.Offer, session string) bool {
	return offer.Context == effect.AtStart && (offer.Sources == nil || slices.ContainsFunc(offer.Sources, func(source string) bool {
		_, err := os.Stat(filepath.Join(xdg.State(), strings.ReplaceAll(source, "*", session)))
		return err == nil
	}))
}

// offeredContext leaves an idle server idle: a process of its own answers, and ends.
func (s *server) offeredContext(ctx context.Context, caller effect.Caller) string {
	c := s.connection()
	if c == nil {
		var err error
		if c, err = s.connect(); err != nil {
			return ""
		}
		defer func() { go c.close() }()
	}
	result, err := c.session.ReadResource(ctx, &mcp.ReadResourceParams{URI: effect.ContextURI, Meta: mcp.Meta{effect.CallerKey: caller}})
	if err != nil {
		return ""
	}
	return strings.TrimSpace(s.resourceMessage(result).Text)
}
