package subagent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"cinch/internal/client"
	"cinch/internal/event"
	"cinch/internal/serverkit"
)

// A child is one delegated task. It can outlast the call that started it, and one call at a time follows it.
type child struct {
	session client.Session
	task    event.Task
	life    context.Context
	cancel  context.CancelFunc
	// events is closed at the end, and err then says why.
	events chan *event.Event
	err    error

	state   event.State
	notices string
}

// startChild has it wait for one of the slots.
func startChild(session client.Session, task event.Task, slots chan struct{}) *child {
	// roomForEvents lets a child that nobody follows finish, and so free its slot.
	const roomForEvents = 4096
	ctx, cancel := context.WithCancel(context.Background())
	c := &child{session: session, task: task, life: ctx, cancel: cancel, events: make(chan *event.Event, roomForEvents)}
	c.err = errors.New("The subagent's session ended early. What it changed is unknown.")
	go func() {
		defer close(c.events)
		select {
		case slots <- struct{}{}:
			defer func() { <-slots }()
		case <-ctx.Done():
			return
		}
		for e, err := range session.Stream(ctx, event.Command{Action: event.Delegate, Task: &task}) {
			if err != nil {
				c.err = err
			} else if e.Seq != 0 {
				select {
				case c.events <- &e:
				case <-ctx.Done():
				}
			}
		}
	}()
	return c
}

// follow returns no step and no error if patience ends first. Otherwise the child is over.
func (c *child) follow(ctx context.Context, call *serverkit.Call, patience <-chan time.Time) (serverkit.Step, error) {
	for {
		select {
		case <-patience:
			return nil, nil
		case <-ctx.Done():
			return nil, ctx.Err()
		case e, ok := <-c.events:
			if !ok {
				return nil, c.err
			}
			if step, err := c.handle(ctx, call, *e); step != nil || err != nil {
				return step, err
			}
		}
	}
}

func (c *child) handle(ctx context.Context, call *serverkit.Call, e event.Event) (serverkit.Step, error) {
	switch c.state.Apply(e); {
	case e.Type == event.TypeStop:
		return c.result(*e.Stop), nil
	case e.Type == event.TypeVerdict:
		call.Progress(ctx, c.state.Activity(e, call.Workspace))
	case call.Grant != nil: // the rest is in the log that the user follows
	case e.Type == event.TypeNotice:
		c.notices += "\n[cinch: " + e.Text + "]"
	case e.Type == event.TypeApproval || e.Type == event.TypeQuestion:
		if !call.AsksAside() {
			return nil, c.relay(ctx, call, e)
		}
		go c.relay(c.life, call, e) //nolint:errcheck // it fails only once the child has ended, which its events tell
	}
	return nil, nil
}

// relay asks through the client.
func (c *child) relay(ctx context.Context, call *serverkit.Call, e event.Event) error {
	answer := event.Answer{To: e.Seq}
	var err error
	if e.Type == event.TypeApproval {
		who := fmt.Sprintf("%s, for the subagent %q", e.Judged.Tool, c.task.Description)
		answer.Scope, err = call.AskUser(ctx, who, e.Judged.Effects, e.Judged.Verdict)
		answer.Accepted = err == nil
	} else {
		var filled *mcp.ElicitResult
		if filled, err = call.Elicit(ctx, &mcp.ElicitParams{Message: e.Question.Message, RequestedSchema: e.Question.Schema}); err == nil {
			answer.Accepted, answer.Content = filled.Action == "accept", filled.Content
		}
	}
	if err != nil {
		answer.Reason = err.Error()
	}
	return c.session.Send(ctx, event.Command{Action: event.Respond, Answer: &answer})
}

func (c *child) result(stop event.Stop) serverkit.Result {
	if stop.Reason == event.Done {
		return serverkit.Result{Text: cmp.Or(stop.Answer, "[The subagent finished without an answer.]") + c.notices}
	}
	text := fmt.Sprintf("[The subagent stopped before it was done: %s]", cmp.Or(stop.Error, string(stop.Reason)))
	if stop.Answer != "" {
		text += "\nThe last thing that it said:\n" + stop.Answer
	}
	return serverkit.Result{Text: text + c.notices, Failed: true}
}
