package host

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"

	"cinch/host/loop"
	"cinch/host/model"
	"cinch/host/prompt"
	"cinch/host/session"
	"cinch/host/toolset"
	"cinch/host/window"
	"cinch/internal/effect"
	"cinch/internal/event"
	"cinch/internal/policy"
)

const (
	// maxChildRounds keeps one child from using up the turn's budget unwatched.
	maxChildRounds = 200
	maxOverflows   = 6
)

// A conversation is one agent with one model. It keeps the agent's context fit to send.
type conversation struct {
	agent
	// start has what the next start event will hold, but for the prompt and the tools.
	start  event.Start
	model  *model.Model
	chat   *model.Chat
	window window.Keeper
	tools  toolset.Set
	files  *prompt.Files
	rounds int
	// hasWritten is set by a call that may have changed a file.
	hasWritten atomic.Bool
}

// runTurn serves the main agent and its children alike.
func (h *host) runTurn(ctx context.Context, turn session.Turn) event.Stop {
	c, err := h.conversationFor(ctx, turn)
	if err == nil {
		err = c.updateStart()
	}
	if err == nil && !c.isChild() {
		h.hasRun.Store(true)
		h.budget.Reset()
	}
	if err == nil && turn.Compacts {
		return loop.Stopped(ctx, "", c.untilItFits(func() error { return c.window.Compact(ctx, turn.Prompt) }))
	}
	if err == nil {
		err = c.recordRequest(ctx, turn)
	}
	if err != nil {
		return loop.Stopped(ctx, "", err)
	}
	return loop.Loop{Ask: c.ask, Route: c.route, Record: c.record}.Run(ctx)
}

func (h *host) conversationFor(ctx context.Context, turn session.Turn) (*conversation, error) {
	a, name, err := h.newAgent(turn)
	if err != nil {
		return nil, err
	}
	if !a.isChild() && h.main != nil && h.main.start.Model == name {
		return h.main, nil
	}
	m, err := h.openModel(name)
	if err != nil {
		return nil, err
	}
	c := a.converse(m, m.Window(ctx), m.ReplyTokens(ctx))
	c.start = event.Start{Parent: turn.Parent, Description: turn.Description, Model: name}
	c.chat = m.NewChat(func(text string) { h.session.Log.Live(a.id, event.TypeDelta, text) }, a.notify)
	if a.isChild() {
		return c, nil
	}
	if h.main != nil {
		c.files = h.main.files
	} else if h.session.Inherited > 0 {
		c.recallFiles(ctx)
	}
	h.main = c
	return c, nil
}

// recallFiles takes over the files that the agent saw in earlier processes.
func (c *conversation) recallFiles(ctx context.Context) {
	var effects [][]effect.Effect
	for e := range c.session.Log.Follow(ctx, 0) {
		if e.Type == event.TypeVerdict && e.Agent == c.id && e.Judged.Decision != policy.Deny {
			effects = append(effects, e.Judged.Effects)
		}
		if e.Seq == c.session.Inherited {
			c.files.Recall(effects, e.Time)
			return
		}
	}
}

func (a agent) converse(m *model.Model, windowTokens, replyTokens int) *conversation {
	c := &conversation{agent: a, model: m, files: new(prompt.Files)}
	c.window = window.Keeper{
		Window:  windowTokens,
		Reply:   replyTokens,
		History: c.history,
		Commit: func(compaction *event.Compaction) error {
			return a.log(event.Event{Type: event.TypeCompaction, Compaction: compaction})
		},
		Summarise: func(ctx context.Context, request event.Agent, tokens int) (*event.Message, error) {
			return c.send(ctx, m.NewChat(func(string) {}, a.notify), request, tokens)
		},
		Surroundings: func(ctx context.Context) string {
			return c.environment(ctx) + c.news(ctx, effect.AtStart, effect.AtPrompt)
		},
	}
	if start := c.history().Start; start != nil {
		c.tools.Recall(start)
	}
	return c
}

func (c *conversation) history() event.Agent { return c.session.Log.Agent(c.id) }

// system has a third-party server's instructions only while its tools are offered from the start.
func (c *conversation) system() []prompt.Part {
	const maxInstructionBytes = 2000
	parts := append(prompt.System(c.isChild(), c.currentPolicy().ReadOnly), prompt.Part{Name: "model", Source: "the profile of " + c.model.Name, Text: c.model.Prompt})
	for _, instruction := range c.pool.Instructions() {
		if c.tools.OffersAllOf(instruction.Server) {
			text := window.Section(fmt.Sprintf("instructions server=%q", instruction.Server), window.Clip(instruction.Text, min(maxInstructionBytes, c.window.Room()/20)))
			parts = append(parts, prompt.Part{Name: "instructions", Source: "the server " + instruction.Server, Text: text})
		}
	}
	return parts
}

// updateStart logs the model, prompt and tools if they have changed, which voids a provider's cache.
func (c *conversation) updateStart() error {
	c.tools.Update(c.usable(c.pool.Tools()), c.model.Without, c.window.Room())
	start := c.start
	start.System, start.Tools = prompt.Join(c.system()), c.tools.Specs()
	if last := c.history().Start; last != nil && last.Model == start.Model && last.System == start.System && slices.EqualFunc(last.Tools, start.Tools, event.ToolSpec.Equal) {
		return nil
	}
	return c.log(event.Event{Type: event.TypeStart, Start: &start})
}

func (c *conversation) environment(ctx context.Context) string {
	return window.Clip(prompt.Environment(ctx, c.ws, policy.NewGuard(c.ws, c.caller().Guarded)), c.window.Room()/8) + "\n"
}

// news is what the servers want the agent to bear in mind, such as its running jobs.
func (c *conversation) news(ctx context.Context, occasions ...effect.Occasion) string {
	return window.Section("status", window.Clip(c.pool.Context(ctx, c.caller(), occasions...), c.window.Room()/10))
}

func (c *conversation) ask(ctx context.Context) (reply *event.Message, err error) {
	if c.rounds++; c.isChild() && c.rounds > maxChildRounds {
		return nil, fmt.Errorf("%w: not done after %d rounds, which is all that a subagent gets", loop.ErrOutOfBudget, maxChildRounds)
	}
	changed := c.files.Changed(c.ws)
	if c.hasWritten.Swap(false) {
		changed = strings.TrimSpace(changed + "\n" + c.news(ctx, effect.AfterChange))
	}
	if changed != "" {
		if err := c.record(&event.Message{Role: event.User, Context: changed}); err != nil {
			return nil, err
		}
	}
	err = c.untilItFits(func() (err error) {
		reply, err = c.askOnce(ctx)
		return err
	})
	return reply, err
}

// untilItFits tries again with less room while the provider finds a request longer than was reckoned.
func (c *conversation) untilItFits(try func() error) error {
	for overflows := 0; ; overflows++ {
		err := try()
		overflow, ok := errors.AsType[*model.Overflow](err)
		if errors.Is(err, window.ErrTooSmall) || ok && overflows == maxOverflows {
			return fmt.Errorf("%w: %w", loop.ErrOutOfBudget, err)
		}
		if !ok {
			return err
		}
		c.notify(overflow.Error() + "; making it shorter")
		c.window.Overflowed(overflow.Window)
	}
}

func (c *conversation) askOnce(ctx context.Context) (*event.Message, error) {
	if err := c.updateStart(); err != nil {
		return nil, err
	}
	history, tokens, err := c.window.Fit(ctx)
	if err != nil {
		return nil, err
	}
	reply, err := c.send(ctx, c.chat, history, tokens)
	if err == nil {
		c.window.Counted(reply.Usage.Input)
	}
	return reply, err
}

// send is the one way to the model, so that every request is charged to the budget.
func (c *conversation) send(ctx context.Context, chat *model.Chat, request event.Agent, tokens int) (*event.Message, error) {
	return c.budget.Spend(tokens, c.model.InputDollars(tokens), func() (*event.Message, error) { return chat.Ask(ctx, request) })
}

func (c *conversation) route(ctx context.Context, calls []event.Call, deliver func(*event.Message) error) error {
	return c.router(&c.tools, c.window.ResultBytes(len(calls)), c.saw).Route(ctx, calls, deliver)
}

func (c *conversation) saw(effects []effect.Effect) {
	if c.files.Saw(effects); effect.MayWrite(effects) {
		c.hasWritten.Store(true)
	}
}
