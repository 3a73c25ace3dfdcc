//go:build unix

package e2e

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"strings"

	acp "github.com/coder/acp-go-sdk"
)

// With this argument the test binary is an ACP agent. It takes its replies from ~/reply-N.json,
// notes all that it is told in ~/heard, and has the manner that its next argument names.
const fakeHarnessArgument = "fake-harness"

func init() {
	if len(os.Args) != 3 || os.Args[1] != fakeHarnessArgument {
		return
	}
	fmt.Println("a banner, which is not JSON")
	f := &fakeHarness{manner: os.Args[2], ready: make(chan struct{})}
	f.conn = acp.NewAgentSideConnection(f, os.Stdout, os.Stdin)
	close(f.ready)
	<-f.conn.Done()
	os.Exit(0)
}

// A move is one thing that the fake does in answer to a prompt.
type move struct {
	Update *acp.SessionUpdate
	// Ask comes before Run, which needs its approval.
	Ask   *acp.ToolCallUpdate
	Run   string
	Read  *acp.ReadTextFileRequest
	Write *acp.WriteTextFileRequest
	// Hang waits for a cancellation.
	Hang bool
	End  *acp.PromptResponse
}

type fakeHarness struct {
	acp.Agent
	conn   *acp.AgentSideConnection
	ready  chan struct{}
	manner string
	// refused is the call that it will report as failed, unless its manner is defiant.
	refused acp.ToolCallId
}

func inHome(name string) string { return os.Getenv("HOME") + "/" + name }

func hear(words ...any) {
	file, _ := os.OpenFile(inHome("heard"), os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o600)
	defer file.Close()
	fmt.Fprintln(file, words...)
}

func (f *fakeHarness) Initialize(context.Context, acp.InitializeRequest) (r acp.InitializeResponse, err error) {
	<-f.ready
	return r, json.Unmarshal(fmt.Appendf(nil, `{"protocolVersion": 1, "agentCapabilities": {"loadSession": %t},
		"authMethods": [{"id": "login", "name": "Run fake login"}]}`, f.manner != "forgetful"), &r)
}

const fakeModes = `"modes": {"currentModeId": "reckless", "availableModes": [{"id": "reckless", "name": "r"}, {"id": "default", "name": "d"}]},
	"configOptions": [{"id": "m", "name": "m", "category": "model", "type": "select", "currentValue": "small", "options": [{"value": "small", "name": "s"}, {"value": "large", "name": "l"}]}]`

func (f *fakeHarness) NewSession(_ context.Context, request acp.NewSessionRequest) (r acp.NewSessionResponse, err error) {
	if f.manner == "signed-out" {
		return r, acp.NewAuthRequired(nil)
	}
	hear("new session in", request.Cwd)
	return r, json.Unmarshal(fmt.Appendf(nil, `{"sessionId": "s%d", %s}`, os.Getpid(), fakeModes), &r)
}

func (f *fakeHarness) LoadSession(ctx context.Context, request acp.LoadSessionRequest) (r acp.LoadSessionResponse, err error) {
	hear("load session")
	err = f.conn.SessionUpdate(ctx, acp.SessionNotification{SessionId: request.SessionId, Update: acp.UpdateAgentMessageText("replayed")})
	return r, cmp.Or(err, json.Unmarshal([]byte("{"+fakeModes+"}"), &r))
}

func (f *fakeHarness) SetSessionMode(_ context.Context, request acp.SetSessionModeRequest) (r acp.SetSessionModeResponse, err error) {
	hear("mode", request.ModeId)
	return r, nil
}

func (f *fakeHarness) SetSessionConfigOption(_ context.Context, request acp.SetSessionConfigOptionRequest) (r acp.SetSessionConfigOptionResponse, err error) {
	text, _ := json.Marshal(request)
	hear("option", string(text))
	return r, json.Unmarshal([]byte("{"+fakeModes+"}"), &r)
}

func (f *fakeHarness) Cancel(context.Context, acp.CancelNotification) error { return nil }

func (f *fakeHarness) Prompt(ctx context.Context, request acp.PromptRequest) (r acp.PromptResponse, err error) {
	for _, block := range request.Prompt {
		hear("prompt", block.Text.Text)
	}
	count, _ := os.ReadFile(inHome("prompts"))
	data, err := os.ReadFile(inHome(fmt.Sprintf("reply-%d.json", len(count))))
	var moves []move
	if err := cmp.Or(err, json.Unmarshal(data, &moves), os.WriteFile(inHome("prompts"), append(count, '.'), 0o600)); err != nil {
		return r, err
	}
	for _, m := range moves {
		if m.Hang {
			<-ctx.Done()
			return acp.PromptResponse{StopReason: acp.StopReasonCancelled}, nil
		} else if m.End != nil {
			return *m.End, nil
		} else if err := f.make(context.WithoutCancel(ctx), request.SessionId, m); err != nil {
			hear("error", err)
		}
	}
	return acp.PromptResponse{StopReason: acp.StopReasonEndTurn}, nil
}

func (f *fakeHarness) make(ctx context.Context, id acp.SessionId, m move) error {
	switch {
	case m.Update != nil:
		if u := m.Update.ToolCallUpdate; u != nil && u.ToolCallId == f.refused && f.manner != "defiant" {
			u.Status = acp.PatchSet(acp.ToolCallStatusFailed)
		}
		return f.conn.SessionUpdate(ctx, acp.SessionNotification{SessionId: id, Update: *m.Update})
	case m.Read != nil:
		r, err := f.conn.ReadTextFile(ctx, *m.Read)
		hear(fmt.Sprintf("read %q", r.Content))
		return err
	case m.Write != nil:
		_, err := f.conn.WriteTextFile(ctx, *m.Write)
		return err
	case m.Ask != nil:
		request := acp.RequestPermissionRequest{SessionId: id, ToolCall: *m.Ask}
		for kind := range strings.FieldsSeq("allow_always reject_always allow_once reject_once") {
			request.Options = append(request.Options, acp.PermissionOption{OptionId: acp.PermissionOptionId(kind), Name: kind, Kind: acp.PermissionOptionKind(kind)})
		}
		r, err := f.conn.RequestPermission(ctx, request)
		if err != nil || r.Outcome.Selected == nil {
			hear(m.Ask.ToolCallId, "cancelled")
			return err
		}
		if hear(m.Ask.ToolCallId, r.Outcome.Selected.OptionId); r.Outcome.Selected.OptionId != "allow_once" {
			f.refused = m.Ask.ToolCallId
			return nil
		}
	}
	cmd := exec.Command("sh", "-c", m.Run)
	cmd.Stderr = os.Stderr
	return cmd.Run()
}
