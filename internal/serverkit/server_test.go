package serverkit

import (
	"context"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/spf13/pflag"

	"cinch/internal/effect"
)

func TestPanicAndCap(t *testing.T) {
	t.Setenv("HOME", t.TempDir())
	type args struct {
		Size int `json:"size"`
	}
	tool := NewTool(Spec{Name: "fill"}, func(_ context.Context, _ *Call, in args) (Plan, error) {
		return Plan{Run: func(context.Context) (Step, error) { return Result{Text: strings.Repeat("é", in.Size)}, nil }}, nil
	})
	s := &service{Server: Server{Tools: []Tool{tool}, Prompts: fstest.MapFS{"prompts/instructions.md": {}, "prompts/fill.md": {}}}}
	s.flags.Register(new(pflag.FlagSet), "", "")
	serverSide, clientSide := mcp.NewInMemoryTransports()
	go func() { _ = s.serve(t.Context(), serverSide) }()
	session, err := mcp.NewClient(&mcp.Implementation{Name: "test"}, nil).Connect(t.Context(), clientSide, nil)
	if err != nil {
		t.Fatal(err)
	}
	defer session.Close()
	for _, c := range []struct {
		size int
		want string
	}{{-1, "hit a bug in cinch"}, {100_000, "é\n[168100 more bytes were cut"}} {
		result, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: "fill", Arguments: args{c.size}})
		if err != nil {
			t.Fatal(err)
		}
		if text := result.Content[0].(*mcp.TextContent).Text; !strings.Contains(text, c.want) || len(text) > effect.MaxResultBytes {
			t.Errorf("size %d: got %d bytes: %.100s", c.size, len(text), text)
		}
	}
}
