package window

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"cinch/internal/event"
)

// ErrTooSmall means that not even a compacted context fits.
var ErrTooSmall = errors.New("the context window is too small")

// A Keeper looks after one agent's context. It is not safe for concurrent use.
type Keeper struct {
	// Window is the model's, in tokens. Reply is kept free, up to a quarter of it.
	Window, Reply int
	// History returns the agent as the log has it now, and Commit adds to the log.
	History func() event.Agent
	Commit  func(*event.Compaction) error
	// Summarise asks the model, outside the conversation.
	Summarise func(ctx context.Context, request event.Agent, tokens int) (*event.Message, error)
	// Surroundings describes the workspace and the running jobs as they are now.
	Surroundings func(context.Context) string

	meter meter
	// ceiling, once set, is a size in bytes that is safely under one that overflowed.
	ceiling int
}

// Room returns how many bytes a request may have.
func (k *Keeper) Room() int {
	room := (k.Window - min(k.Window/4, k.Reply)) * bytesPerToken
	if k.ceiling > 0 {
		return min(room, k.ceiling)
	}
	return room
}

// Fit returns the context and its estimated tokens, after compacting it if need be.
func (k *Keeper) Fit(ctx context.Context) (agent event.Agent, tokens int, err error) {
	agent = k.History()
	if k.meter.measure(agent) > k.Room() {
		if err := k.compact(ctx, agent); err != nil {
			return agent, 0, err
		}
		agent = k.History()
	}
	if k.meter.measure(agent) > k.Room() { // as a last resort, results go that the model has not seen
		if err := k.commit(prune(agent.Messages, len(agent.Messages), k.Room()-startBytes(agent.Start))); err != nil {
			return agent, 0, err
		}
		agent = k.History()
	}
	size := k.meter.measure(agent)
	return agent, Tokens(size), k.check(size)
}

// Admit fails for a request that no compaction could make room for.
func (k *Keeper) Admit(request *event.Message) error {
	return k.check(startBytes(k.History().Start) + MessageBytes(request))
}

func (k *Keeper) check(size int) error {
	if size <= k.Room() {
		return nil
	}
	return fmt.Errorf("%w: the prompt, tools and request take about %d tokens, and %d are left beside the reply (--context-window)",
		ErrTooSmall, Tokens(size), Tokens(k.Room()))
}

// Counted takes the provider's count of what [Keeper.Fit] last returned.
func (k *Keeper) Counted(tokens int) { k.meter.correct(tokens) }

// Overflowed takes the provider's word that that was too long. window is 0 if it named none.
func (k *Keeper) Overflowed(window int) {
	size := min(k.meter.measure(k.History()), k.Room())
	if window > 0 {
		k.Window = min(k.Window, window)
	}
	switch {
	case k.Room() < size:
	case k.ceiling == 0:
		k.ceiling = size * 3 / 4
	default:
		k.ceiling = size / 2
	}
}

// compact aims at half of the room that messages have, so that it is seldom needed.
// Dropping old output is tried first, as it is free and loses the least.
func (k *Keeper) compact(ctx context.Context, agent event.Agent) error {
	free := k.free(agent)
	target := k.carried(agent) + free/2
	pruning := prune(agent.Messages, lastRound(agent.Messages), target)
	if MessageBytes(pruning.Of(agent.Messages)...) > target {
		if done, err := k.summarise(ctx, agent, tailWithin(agent.Messages, free/4, free/2), ""); done || err != nil {
			return err
		}
	}
	return k.commit(pruning)
}

func (k *Keeper) commit(c *event.Compaction) error {
	if len(c.Pruned) == 0 && c.Summary == nil {
		return nil
	}
	k.meter = meter{}
	return k.Commit(c)
}

// measuredRoom is the room in bytes as they are measured, before the provider's correction.
func (k *Keeper) measuredRoom(agent event.Agent) int {
	size := k.meter.measure(agent)
	return int(int64(k.Room()) * int64(min(size, k.meter.bytes)) / int64(size))
}

// free is what is left of that for all that a compaction can take out.
func (k *Keeper) free(agent event.Agent) int {
	return max(0, k.measuredRoom(agent)-startBytes(agent.Start)-k.carried(agent))
}

func (k *Keeper) carried(agent event.Agent) int {
	words, _ := k.openRequests(agent)
	return sizeOf(words) + sizeOf(agent.Todos)
}

// openRequests joins the requests that have had no answer, such as a task and a later
// "go on", and says where they start. All but the last must fit in half the room.
func (k *Keeper) openRequests(agent event.Agent) (words string, first int) {
	for first = len(agent.Requests); first > 0 && (words == "" || first > agent.Answered); first-- {
		longer := strings.TrimSpace(agent.Requests[first-1].Text + "\n\n" + words)
		if words != "" && sizeOf(longer) > (k.Room()-startBytes(agent.Start))/2 {
			break
		}
		words = longer
	}
	return words, first
}

// Compact summarises the whole context, with an eye to focus if that is given.
func (k *Keeper) Compact(ctx context.Context, focus string) error {
	agent := k.History()
	done, err := k.summarise(ctx, agent, len(agent.Messages), focus)
	if !done && err == nil {
		return errors.New("there is nothing to compact")
	}
	return err
}

// prune drops the oldest results before a message, until all take no more than target.
func prune(messages []*event.Message, before, target int) *event.Compaction {
	c := &event.Compaction{Stub: text("pruned")}
	stub, size := MessageBytes(&event.Message{Text: c.Stub}), MessageBytes(messages...)
	for i := 0; i < before && size > target; i++ {
		if saving := MessageBytes(messages[i]) - stub; messages[i].Role == event.Tool && saving > stub {
			c.Pruned, size = append(c.Pruned, i), size-saving
		}
	}
	return c
}

// lastRound returns where the model's last reply stands, whose results it has not seen.
func lastRound(messages []*event.Message) int {
	for i, m := range slices.Backward(messages) {
		if m.Role == event.Assistant {
			return i
		}
	}
	return 0
}

// tailWithin returns the start of the last whole rounds that take no more than limit.
// The very last may take up to lastLimit.
func tailWithin(messages []*event.Message, limit, lastLimit int) (start int) {
	start, size := len(messages), 0
	for i := len(messages) - 1; i > 0; i-- {
		if size += MessageBytes(messages[i]); size > lastLimit || size > limit && start < len(messages) && i < lastRound(messages) {
			break
		}
		if messages[i].Role != event.Tool {
			start = i
		}
	}
	return start
}
