package host

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"cinch/host/custom"
	"cinch/host/hooks"
	"cinch/host/loop"
	"cinch/host/mcpclient"
	"cinch/host/model"
	"cinch/host/prompt"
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
	// autopilotRetries come on top of those that every request gets.
	autopilotRetries = 3
)

// A conversation is one agent with one model. It keeps the agent's context fit to send.
type conversation struct {
	agent
	// start has what the next start event will hold, but for the prompt and the tools.
	start    event.Start
	model    *model.Model
	chat     *model.Chat
	window   window.Keeper
	tools    toolset.Set
	files    *prompt.Files
	guidance *prompt.Guidance
	// fixed is the part of the system prompt that lasts as long as the conversation.
	fixed []prompt.Part

	rounds, rewinds int
	// compactsOnRequest tells hooks why a summary is made.
	compactsOnRequest bool
	// writes counts the calls that may have changed a file, and knownWrites those that the servers were asked about.
	writes      atomic.Int64
	knownWrites int64
	// hadNews has them asked again, as they may have said that more is to come.
	hadNews bool
}

// openConversation takes over what the main agent has had, as far as that still holds.
func (a agent) openConversation(ctx context.Context, start event.Start) (*conversation, error) {
	var last *conversation
	if start.Name, start.Model = a.role.Name, a.modelName; !a.isChild() {
		if last, start.Chosen = a.main, a.chosen; last != nil && last.isFor(a) {
			return last, nil
		}
	}
	m, err := a.openModel(a.modelName)
	if err != nil {
		return nil, err
	}
	c := a.converse(m, m.Window(ctx), m.ReplyTokens(ctx))
	c.start, c.chat = start, m.NewChat(func(text string) { a.session.Log.Live(a.id, event.TypeDelta, text) }, a.notify)
	if err := c.chat.ThinkAt(a.role.Effort); err != nil {
		a.tellOnce(fmt.Sprintf("in %s, %v", a.role.Name, err))
	}
	if a.reportLackingTools(); a.isChild() {
		return c, nil
	}
	if last != nil && last.rewinds == c.rewinds {
		c.files = last.files
	} else {
		c.files.Recall(c.history().Touched, c.history().Acted)
	}
	a.host.main = c
	return c, nil
}

func (c *conversation) isFor(a agent) bool {
	return c.role == a.role && c.modelName == a.modelName && c.chosen == a.chosen && c.readOnly == a.readOnly && c.rewinds == a.history().Rewinds &&
		slices.Equal(c.usable(), a.usable())
}

func (a agent) converse(m *model.Model, windowTokens, replyTokens int) *conversation {
	c := &conversation{agent: a, model: m, files: new(prompt.Files), rewinds: a.history().Rewinds}
	c.window = window.Keeper{
		Window:  windowTokens,
		Reply:   replyTokens,
		History: c.history,
		Commit: func(compaction *event.Compaction) error {
			return a.log(event.Event{Type: event.TypeCompaction, Compaction: compaction})
		},
		Summarise: func(ctx context.Context, request event.Agent, tokens int) (*event.Message, error) {
			a.fire(ctx, hooks.Event{Kind: hooks.PreCompact, Cause: map[bool]string{true: "manual", false: "auto"}[c.compactsOnRequest]})
			return c.send(ctx, m.NewChat(nil, a.notify), request, tokens)
		},
		Surroundings: func(ctx context.Context) string {
			return prompt.Join(c.surroundings(ctx, effect.AtStart, effect.AtPrompt)) + "\n" + c.plan(nil)
		},
	}
	c.guidance = &prompt.Guidance{Workspace: a.ws, Library: a.customs.Library, Room: c.window.Room(), Notice: a.tellOnce}
	c.fixed, c.tools.Ask = c.fixedParts(), a.question
	if c.tools.Unlisted = c.guidance.Unlisted; c.history().Start != nil {
		c.tools.Recall(c.history().Start)
	}
	return c
}

func (c *conversation) fixedParts() []prompt.Part {
	parts := []prompt.Part{prompt.Own("system"), {Name: "model", Source: "the profile of " + c.model.Name, Text: c.model.Prompt}, c.guidance.Role(c.role)}
	if c.isChild() {
		parts = append(parts, prompt.Own("subagent"))
	}
	if c.currentPolicy().ReadOnly {
		parts = append(parts, prompt.Own("read-only"))
	}
	if c.isOnAutopilot() {
		parts = append(parts, prompt.Own("autopilot"))
	}
	var subagents []*custom.Agent
	tools := c.usable()
	if slices.ContainsFunc(tools, func(t *mcpclient.Tool) bool { return t.Traits.Delegates }) {
		subagents = c.subagents()
	}
	canRead := slices.ContainsFunc(tools, func(t *mcpclient.Tool) bool { return t.Name == readTool })
	return slices.Concat(parts, c.guidance.Lists(subagents, canRead), c.guidance.Instructions())
}

// system has a third-party server's instructions only while its tools are offered from the start.
func (c *conversation) system() []prompt.Part {
	const maxInstructionBytes = 2000
	parts := slices.Clip(c.fixed)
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
	c.tools.Update(c.usable(), c.model.Without, c.window.Room())
	start := c.start
	start.System, start.Tools = prompt.Join(c.system()), c.tools.Specs()
	if last := c.history().Start; last != nil && last.Equal(start) {
		return nil
	}
	return c.log(event.Event{Type: event.TypeStart, Start: &start})
}

// news is what the servers want the agent to bear in mind, such as its running jobs.
func (c *conversation) news(ctx context.Context, occasions ...effect.Occasion) string {
	mayUse := func(tool *mcpclient.Tool) bool {
		return c.currentPolicy().Judge(tool.Name, nil).Decision != policy.Deny
	}
	return window.Section("status", window.Clip(c.pool.Context(ctx, c.caller(), mayUse, occasions...), c.window.Room()/10))
}

// catchUp records what has happened since the last request that no result has told.
func (c *conversation) catchUp(ctx context.Context) error {
	instructions, paths := c.guidance.Matching(c.history().Messages)
	parts := []prompt.Part{{Text: instructions}, {Text: c.files.Changed(c.ws)}}
	if writes := c.writes.Load(); writes > c.knownWrites || c.hadNews {
		news := c.news(ctx, effect.AfterChange)
		parts, c.knownWrites, c.hadNews = append(parts, prompt.Part{Text: news}), writes, news != ""
	}
	if text := prompt.Join(parts); text != "" {
		return c.record(&event.Message{Role: event.User, Context: text, Instructions: paths})
	}
	return nil
}

func (c *conversation) ask(ctx context.Context) (reply *event.Message, err error) {
	if c.rounds++; c.isChild() && c.rounds > maxChildRounds {
		return nil, fmt.Errorf("%w: not done after %d rounds, which is all that a subagent gets", loop.ErrOutOfBudget, maxChildRounds)
	}
	c.takeSteering(ctx)
	if err := c.catchUp(ctx); err != nil {
		return nil, err
	}
	for retries := 0; ; retries++ {
		err = c.untilItFits(func() (err error) {
			reply, err = c.askOnce(ctx)
			return err
		})
		if !c.options.isAutopilot() || !model.MayPass(err) || retries == autopilotRetries {
			return reply, err
		}
		c.notify(fmt.Sprintf("%v. Autopilot tries again (%d of %d).", err, retries+1, autopilotRetries))
		select {
		case <-time.After(time.Second << retries):
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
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

// send is the one way to the conversation's model, so that every request is charged to the budget.
func (c *conversation) send(ctx context.Context, chat *model.Chat, request event.Agent, tokens int) (*event.Message, error) {
	if err := c.halted(); err != nil {
		return nil, err
	}
	guess := loop.Limits{Rounds: 1, Tokens: tokens, Dollars: c.model.InputDollars(tokens)}
	return c.budget.Spend(guess, func() (*event.Message, error) { return chat.Ask(ctx, request) })
}

func (c *conversation) route(ctx context.Context, calls []event.Call, deliver func(*event.Message) error) error {
	return c.router(&c.tools, c.window.ResultBytes(len(calls)), c.saw).Route(ctx, calls, deliver)
}

func (c *conversation) saw(effects []effect.Effect) {
	c.files.Saw(effects)
	c.guidance.Saw(effects)
	if effect.MayWrite(effects) || slices.ContainsFunc(effects, func(e effect.Effect) bool { return e.Kind == effect.Delegate }) {
		c.writes.Add(1)
	}
}
