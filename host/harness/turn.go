package harness

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"cinch/host/loop"
	"cinch/internal/effect"
	"cinch/internal/event"
	"cinch/internal/workspace"
)

const (
	// cancelTime is how long an agent gets to stop, before it is stopped.
	cancelTime = 5 * time.Second
	// detailTime is how long a request waits to hear what its call is about.
	detailTime    = 300 * time.Millisecond
	maxReplyBytes = 4 << 20
	// maxRemarkBytes is as much as an agent says after a refusal without having gone on, such as "Cancelled by user".
	maxRemarkBytes = 200
)

// A Host is what a prompt needs of cinch.
type Host struct {
	Workspace workspace.Workspace
	// GuardsReads means that some rule restricts reading.
	GuardsReads bool

	Record func(*event.Message) error
	Live   func(kind event.Type, text string)
	Notice func(string)
	// PlanCommand returns the effects of a call of run_in_terminal, or none if it cannot.
	PlanCommand func(ctx context.Context, arguments string) []effect.Effect
	// Admit passes an action through the gates. end is called once it is over.
	Admit func(context.Context, Action) (end func(), err error)
	// Witness is told of an action that was never allowed. Its error ends the prompt.
	Witness func(a Action, hasRun bool) error
	// WantsPause is asked whenever the agent is between calls. If so, the prompt ends there.
	WantsPause func() bool
}

// An Outcome is how a prompt ended, if without an error.
type Outcome struct {
	Answer string
	// Refusal is set if the agent stopped at a refused call.
	Refusal string
}

// A turn is one prompt. It handles the agent's messages one by one, in their order.
type turn struct {
	Host
	agent *Agent
	id    jsonrpc.ID
	// sent is closed once the prompt has been written.
	sent <-chan struct{}
	// backlog has the messages that were read ahead.
	backlog []jsonrpc.Message

	// text and reasoning are yet to be logged.
	text, reasoning strings.Builder
	messageID       string
	answer          string
	dollars         float64

	running []*call
	ended   map[string]bool
	// awaited is the call that the log has without its result.
	awaited *call
	// refusal is that of the agent's latest call, unless it has answered since.
	refusal error

	isCancelled bool
	overdue     <-chan time.Time
	err         error
}

// Prompt sends a message, and logs what comes of it. Every call in the log has its result by the end.
func (a *Agent) Prompt(ctx context.Context, host Host, message *event.Message) (Outcome, error) {
	t := &turn{Host: host, agent: a, ended: map[string]bool{}}
	t.id, t.sent = a.call("session/prompt", object{"sessionId": a.Session(), "prompt": t.blocks(message)})
	// An approval that the agent no longer waits for is withdrawn.
	asking, withdraw := context.WithCancel(ctx)
	defer withdraw()
	defer context.AfterFunc(a.life, withdraw)()
	response, err := t.await(asking)
	for _, c := range slices.Clone(t.running) {
		t.finish(ctx, c)
	}
	if ctx.Err() != nil || t.isCancelled && a.IsRunning() { // agents answer a cancellation in many ways
		response.StopReason, err = "cancelled", ctx.Err()
	}
	t.logEnd(response, err == nil && response.StopReason == "end_turn" && t.refusal == nil)
	outcome := Outcome{Answer: t.answer}
	switch err = cmp.Or(t.err, err); {
	case err != nil || t.isCancelled:
	case t.refusal != nil && (response.StopReason == "end_turn" || response.StopReason == "cancelled"):
		outcome.Refusal = t.refusal.Error()
	case response.StopReason == "max_tokens" || response.StopReason == "max_turn_requests":
		err = fmt.Errorf("%w: it has reached its own limit (%s)", loop.ErrOutOfBudget, response.StopReason)
	case response.StopReason == "refusal":
		err = fmt.Errorf("%w: its model refuses to go on", loop.ErrBlocked)
	case response.StopReason != "end_turn":
		err = fmt.Errorf("it stopped before it was done, for the reason %q", response.StopReason)
	}
	return outcome, err
}

func (t *turn) blocks(message *event.Message) (blocks []object) {
	texts := []string{message.Context, message.Text}
	if strings.HasPrefix(message.Text, "/") { // the agent's own commands must come first
		slices.Reverse(texts)
	}
	for _, text := range texts {
		if text != "" {
			blocks = append(blocks, object{"type": "text", "text": text})
		}
	}
	for _, image := range message.Images {
		if !t.agent.greeting.AgentCapabilities.PromptCapabilities.Image {
			t.Notice(t.agent.name + " takes no images, so they are left out")
			break
		}
		blocks = append(blocks, object{"type": "image", "mimeType": image.MediaType, "data": image.Data})
	}
	return blocks
}

func (t *turn) await(ctx context.Context) (response promptResponse, err error) {
	for interrupted := ctx.Done(); ; {
		var message jsonrpc.Message
		if len(t.backlog) > 0 {
			message, t.backlog = t.backlog[0], t.backlog[1:]
		} else {
			select {
			case message = <-t.agent.messages:
			case <-interrupted:
				if interrupted = nil; t.agent.IsRunning() {
					t.cancel()
				}
				continue
			case <-t.overdue:
				return response, t.agent.ended("it did not stop when it was told to, and was ended")
			}
		}
		switch m := message.(type) {
		case nil:
			return response, t.agent.ended(t.agent.ending)
		case *jsonrpc.Request:
			result, err := t.handle(ctx, m)
			t.agent.reply(m, result, err)
		case *jsonrpc.Response:
			if m.ID == t.id {
				return decode[promptResponse](m.Result), t.agent.explain(m.Error)
			}
		}
	}
}

// awaitDetails reads ahead for a call that has asked before saying what it would do.
func (t *turn) awaitDetails(ctx context.Context, c *call) {
	for deadline := time.After(detailTime); len(c.input())+len(c.paths()) == 0; {
		select {
		case <-deadline:
			return
		case message := <-t.agent.messages:
			if m, ok := message.(*jsonrpc.Request); ok && m.Method == "session/update" {
				if r := decode[struct{ Update report }](m.Params).Update; r.ToolCallID == c.ToolCallID && !r.hasEnded() {
					t.update(ctx, m)
					continue
				}
			}
			if t.backlog = append(t.backlog, message); message == nil {
				return
			}
		}
	}
}

func (t *turn) cancel() {
	if t.isCancelled {
		return
	}
	t.isCancelled, t.overdue = true, time.After(cancelTime)
	a, sent, params := t.agent, t.sent, encode(object{"sessionId": t.agent.Session()})
	go func() {
		<-sent
		a.send(a.life, &jsonrpc.Request{Method: "session/cancel", Params: []byte(params)})
	}()
}

func (t *turn) fail(err error) {
	t.err = cmp.Or(t.err, err)
	t.cancel()
}

func (t *turn) handle(ctx context.Context, request *jsonrpc.Request) (object, error) {
	switch request.Method {
	case "session/update":
		t.update(ctx, request)
		return object{}, nil
	case "session/request_permission":
		return t.permit(ctx, decode[permissionRequest](request.Params)), nil
	case "fs/read_text_file":
		return t.readFile(ctx, decode[fileRequest](request.Params))
	case "fs/write_text_file":
		return t.writeFile(ctx, decode[fileRequest](request.Params))
	}
	return nil, errNotOffered
}

func (t *turn) update(ctx context.Context, request *jsonrpc.Request) {
	switch u := decode[struct{ Update update }](request.Params).Update; u.SessionUpdate {
	case "agent_message_chunk":
		if u.MessageID != t.messageID && t.text.Len() > 0 && !strings.HasSuffix(t.text.String(), "\n\n") {
			u.Content.Text = "\n\n" + u.Content.Text
		}
		t.messageID = u.MessageID
		if t.text.WriteString(u.Content.Text); t.text.Len() > maxRemarkBytes {
			t.refusal = nil
		}
		t.Live(event.TypeDelta, u.Content.Text)
	case "agent_thought_chunk":
		t.reasoning.WriteString(u.Content.Text)
	case "tool_call", "tool_call_update":
		r := decode[struct{ Update report }](request.Params).Update
		if u.SessionUpdate == "tool_call" {
			delete(t.ended, r.ToolCallID) // it may use an id again
		}
		if c := t.track(r); c != nil && c.hasEnded() {
			if t.finish(ctx, c); len(t.running) == 0 && !t.isCancelled && t.WantsPause() {
				t.cancel()
			}
		}
	case "plan":
		t.logPlan(u)
	case "usage_update":
		if u.Cost.Currency == "USD" {
			t.dollars = u.Cost.Amount
		}
	}
	if t.text.Len()+t.reasoning.Len() > maxReplyBytes && t.err == nil {
		t.fail(errors.New("its reply does not end"))
	}
}

func (t *turn) record(message *event.Message) {
	if err := t.Record(message); err != nil {
		t.fail(err)
	}
}

// takeReply returns what the agent has said since that was last logged.
func (t *turn) takeReply() *event.Message {
	a := t.agent
	reply := &event.Message{
		Role: event.Assistant, Text: t.text.String(), Reasoning: t.reasoning.String(),
		Origin: "acp/" + a.name, Model: strings.TrimSuffix(a.name+"/"+a.option("model").current, "/"),
	}
	t.text.Reset()
	t.reasoning.Reset()
	t.answer = cmp.Or(reply.Text, t.answer)
	return reply
}

// logEnd logs the last words, with all that the prompt has used.
func (t *turn) logEnd(response promptResponse, isWhole bool) {
	reply := t.takeReply()
	reply.Usage, reply.Cut = t.agent.charge(response.tokens(), t.dollars), !isWhole
	switch {
	case isWhole || reply.Text != "":
		t.record(reply)
	case reply.Usage != event.Usage{}:
		t.record(&event.Message{Role: event.User, Context: "[The agent stopped here.]", Model: reply.Model, Usage: reply.Usage})
	}
}

// charge returns what a prompt has used. A cost is the session's so far, as are some
// agents' tokens. A total that has fallen has begun again.
func (a *Agent) charge(used event.Usage, dollars float64) event.Usage {
	spent := a.spent
	if *a.entry.RunningTokens && used.Input > 0 {
		if a.spent = used; used.Input >= spent.Input {
			used = used.Plus(event.Usage{Input: -spent.Input, Cached: -spent.Cached, CacheWrite: -spent.CacheWrite, Output: -spent.Output})
		}
	}
	if used.Dollars = dollars; dollars >= spent.Dollars {
		used.Dollars -= spent.Dollars
	}
	a.spent.Dollars = cmp.Or(dollars, spent.Dollars)
	return used
}
