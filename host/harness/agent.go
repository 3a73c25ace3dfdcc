// Package harness has another agent work in cinch's place, over the Agent Client Protocol.
// It turns what that agent says into messages, and what it asks for into effects.
package harness

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"cinch"
	"cinch/internal/cli"
	"cinch/internal/config"
	"cinch/internal/event"
)

// setupTime is how long an agent may stay silent outside a prompt. A launcher may have to download it.
const setupTime = time.Minute

// usualMode is what agents call the mode in which they ask.
const usualMode = "default"

var errNotOffered = &jsonrpc.Error{Code: jsonrpc.CodeMethodNotFound, Message: "cinch does not offer that here"}

// An Agent is a running harness, with one session at a time. It is not safe for concurrent use.
type Agent struct {
	*process
	name     string
	entry    config.Harness
	greeting greeting
	session  sessionState
	// spent is what its session has been charged so far.
	spent event.Usage
	// read has the files that it has read through cinch.
	read versions
}

// Start runs a harness and greets it. The entry must have come from [config.Loader.Harness].
func Start(ctx context.Context, name string, entry config.Harness, launch config.Launch) (*Agent, error) {
	p, err := startProcess(launch)
	if err != nil {
		return nil, err
	}
	a := &Agent{process: p, name: name, entry: entry, read: versions{}}
	answer, err := a.request(ctx, "initialize", object{
		"protocolVersion": protocolVersion, "clientInfo": object{"name": "cinch", "version": cinch.Version},
		"clientCapabilities": object{"fs": object{"readTextFile": !*entry.OwnFiles, "writeTextFile": !*entry.OwnFiles}},
	})
	if a.greeting = decode[greeting](answer); err == nil && a.greeting.ProtocolVersion != protocolVersion {
		err = fmt.Errorf("it answered %s, and cinch speaks version %d", cli.OneLine(string(answer), 100), protocolVersion)
	}
	if err != nil {
		a.Close()
		return nil, fmt.Errorf(`it does not speak the Agent Client Protocol; check its "command" and "args": %w`, err)
	}
	return a, nil
}

// Close ends the agent and all that it has started.
func (a *Agent) Close() { a.close() }

// IsRunning reports whether it can take another prompt.
func (a *Agent) IsRunning() bool { return a.life.Err() == nil }

// Secrets are the values that it was given, and that the log must hide.
func (a *Agent) Secrets() []string { return a.secrets }

// Session is the id of the agent's own session, if it has one open.
func (a *Agent) Session() string { return a.session.SessionID }

// Open starts a new session in a folder.
func (a *Agent) Open(ctx context.Context, dir string) error {
	answer, err := a.request(ctx, "session/new", object{"cwd": dir, "mcpServers": []object{}})
	if a.session, a.spent = decode[sessionState](answer), (event.Usage{}); err == nil && a.Session() == "" {
		return errors.New("it gave its session no id")
	}
	return err
}

// Reopen goes on with an earlier session, which has been charged so much.
func (a *Agent) Reopen(ctx context.Context, dir, id string, spent event.Usage) error {
	method := "session/resume"
	if can := a.greeting.AgentCapabilities; can.SessionCapabilities.Resume == nil {
		if method = "session/load"; !can.LoadSession {
			return errors.New("it keeps none")
		}
	}
	answer, err := a.request(ctx, method, object{"sessionId": id, "cwd": dir, "mcpServers": []object{}})
	if err == nil {
		a.session, a.spent = decode[sessionState](answer), event.Usage{Dollars: spent.Dollars}
		a.session.SessionID = id
	}
	return err
}

// Configure puts the session in the mode in which the agent asks, and chooses a model and
// an effort unless those are empty. The agent may leave a mode by itself, so each turn needs it.
func (a *Agent) Configure(ctx context.Context, model, effort string) error {
	mode := a.entry.Mode
	if mode == "" && slices.Contains(a.option("mode").values, usualMode) {
		mode = usualMode
	}
	for _, choice := range [][2]string{{"mode", mode}, {"model", cmp.Or(model, a.entry.Model)}, {"thought_level", effort}} {
		if err := a.choose(ctx, choice[0], choice[1]); err != nil {
			return err
		}
	}
	return nil
}

// A setting is an option of the session. One without an id is the older form of a mode.
type setting struct {
	id, current string
	values      []string
}

func (a *Agent) option(category string) (s setting) {
	for _, option := range a.session.ConfigOptions {
		if current, isSelect := option.CurrentValue.(string); isSelect && option.Category == category {
			return setting{option.ID, current, option.values()}
		}
	}
	if category == "mode" {
		for _, mode := range a.session.Modes.AvailableModes {
			s.values = append(s.values, mode.ID)
		}
	}
	return s
}

func (a *Agent) choose(ctx context.Context, category, value string) error {
	option := a.option(category)
	method, params := "session/set_config_option", object{"sessionId": a.Session(), "configId": option.id, "value": value}
	switch {
	case value == "":
		return nil
	case !slices.Contains(option.values, value):
		return fmt.Errorf("it has no %s %q; it offers: %s", strings.ReplaceAll(category, "_", " "), value, cli.OneLine(cmp.Or(strings.Join(option.values, ", "), "no choice"), 1000))
	case option.id == "":
		method, params = "session/set_mode", object{"sessionId": a.Session(), "modeId": value}
	}
	answer, err := a.request(ctx, method, params)
	if now := decode[sessionState](answer).ConfigOptions; now != nil {
		a.session.ConfigOptions = now
	}
	return err
}

// request is for all but prompts. It drops what the agent says meanwhile, such as the replay of a session.
func (a *Agent) request(ctx context.Context, method string, params object) (json.RawMessage, error) {
	id, _ := a.call(method, params)
	for {
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-time.After(setupTime):
			return nil, a.ended(fmt.Sprintf("it did not answer %s in %v, and was stopped", method, setupTime))
		case message := <-a.messages:
			switch m := message.(type) {
			case nil:
				return nil, a.ended(a.ending)
			case *jsonrpc.Request:
				a.reply(m, nil, errNotOffered)
			case *jsonrpc.Response:
				if m.ID == id {
					return m.Result, a.explain(m.Error)
				}
			}
		}
	}
}

// explain spells out an error that the agent has sent.
func (a *Agent) explain(err error) error {
	wire, ok := errors.AsType[*jsonrpc.Error](err)
	if !ok {
		return err
	}
	text := cli.OneLine(a.redact(wire.Message+" "+strings.TrimSuffix(string(wire.Data), "null")), 1000)
	if wire.Code != codeAuthRequired {
		return errors.New("it says: " + text)
	}
	var ways string
	for _, method := range a.greeting.AuthMethods {
		ways += "; " + cmp.Or(method.Description, method.Name)
	}
	return fmt.Errorf(`it needs a sign-in (%s). Sign in with its own program, or name a key in its "env", as it inherits no model key`, cli.OneLine(text+ways, 1000))
}
