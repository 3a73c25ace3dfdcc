package serverkit

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"strings"
	"sync"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/spf13/cobra"

	"cinch"
	"cinch/internal/cli"
	"cinch/internal/config"
	"cinch/internal/effect"
	"cinch/internal/policy"
	"cinch/internal/stdio"
	"cinch/internal/workspace"
)

// A Server is a set of tools that makes one binary.
type Server struct {
	// Name is the binary's name after "cinch-".
	Name    string
	Summary string
	// Prompts holds prompts/TOOL.md, each tool's description, and
	// prompts/instructions.md, which tells a model when to prefer these tools.
	Prompts fs.FS
	Tools   []Tool
	// Context, if set, says what a caller should bear in mind, such as its running jobs.
	// cinch's host asks as the Offer says, and waits 2 s. Other clients can read the resource.
	Context func(context.Context, *Call) string
	Offer   effect.Offer
	// Start, if set, runs before the first call. Stop runs after the last.
	Start func() error
	Stop  func()
	// Commands are what the binary can do besides serving.
	Commands []*cobra.Command
}

// Main serves on stdio until the input ends, and exits.
func Main(server Server) {
	s := &service{Server: server}
	cmd := &cobra.Command{
		Use:   "cinch-" + server.Name,
		Short: server.Summary,
		Long:  server.Summary + "\n\nThis is an MCP server on stdin and stdout: start it from an MCP client.",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return s.serve(cmd.Context(), stdio.Transport{In: io.NopCloser(os.Stdin), Out: os.Stdout, Serves: true})
		},
	}
	s.flags.Register(cmd.Flags(), "client, if the client prompts for commands and URLs by itself", policy.Client)
	cmd.CompletionOptions.DisableDefaultCmd = true
	cmd.AddCommand(server.Commands...)
	cli.Main(cmd)
}

// A service is a running server.
type service struct {
	Server
	flags config.PolicyFlags
	// fixed is the workspace that --root gives, if it is given.
	fixed workspace.Workspace

	// lifetime ends when the server does, and with it every call.
	lifetime context.Context
	calls    sync.WaitGroup
	parked   parking
	clients  sync.Map // *mcp.ServerSession to *client
}

func (s *service) serve(ctx context.Context, transport mcp.Transport) error {
	if err := s.prepare(); err != nil {
		return err
	}
	server, err := s.newMCPServer()
	if err != nil {
		return err
	}
	lifetime, end := context.WithCancel(ctx)
	s.lifetime = lifetime
	err = server.Run(lifetime, transport)
	end()
	s.calls.Wait()
	if s.Stop != nil {
		s.Stop()
	}
	if errors.Is(err, io.EOF) || err != nil && strings.HasSuffix(err.Error(), io.EOF.Error()) {
		return nil
	}
	return err
}

func (s *service) prepare() (err error) {
	if _, err := s.flags.Apply(policy.Policy{}); err != nil {
		return err
	}
	if len(s.flags.Roots) > 0 {
		if s.fixed, err = workspace.Fenced(s.flags.Roots...); err != nil {
			return cli.Usagef("--root: %w", err)
		}
	}
	if s.Start != nil {
		return s.Start()
	}
	return nil
}

func (s *service) newMCPServer() (*mcp.Server, error) {
	instructions, err := s.prompt("instructions")
	if err != nil {
		return nil, err
	}
	server := mcp.NewServer(&mcp.Implementation{Name: "cinch-" + s.Name, Version: cinch.Version}, &mcp.ServerOptions{
		Instructions: instructions,
		Capabilities: &mcp.ServerCapabilities{
			Tools:      &mcp.ToolCapabilities{},
			Extensions: map[string]any{effect.Extension: s.Offer},
		},
		RootsListChangedHandler: func(_ context.Context, request *mcp.RootsListChangedRequest) {
			s.client(request.Session).forgetRoots()
		},
	})
	server.AddReceivingMiddleware(flattenText)
	if s.Context != nil {
		server.AddResource(&mcp.Resource{URI: effect.ContextURI, Name: "context", Description: "What is going on in this server", MIMEType: "text/plain"}, s.readContext)
	}
	for _, tool := range s.Tools {
		description, err := s.prompt(tool.Name)
		if err != nil {
			return nil, err
		}
		if !s.flags.ReadOnly || !tool.Edits {
			server.AddTool(tool.definition(description), func(ctx context.Context, request *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
				return s.handle(ctx, tool, request), nil
			})
		}
	}
	return server, nil
}

func (s *service) readContext(ctx context.Context, request *mcp.ReadResourceRequest) (*mcp.ReadResourceResult, error) {
	caller, _ := effect.FromMeta[effect.Caller](request.Params.Meta, effect.CallerKey)
	capabilities := request.ClientCapabilities()
	call := &Call{Flags: &s.flags, client: s.client(request.Session), hosted: capabilities != nil && capabilities.Extensions[effect.Extension] != nil}
	if !call.hosted {
		caller = effect.Caller{}
	}
	var err error
	if latest := call.client.latest.Load(); call.hosted || s.fixed.Dir != "" || capabilities == nil || capabilities.RootsV2 == nil {
		call.Workspace, err = s.workspaceOf(ctx, call, caller, false)
	} else if latest != nil {
		call.Workspace = *latest
	} else {
		err = errors.New("the workspace is not known until a tool has been called; or else start the server with --root")
	}
	if err != nil {
		return nil, err
	}
	if err := s.applySettings(call, caller); err != nil {
		return nil, err
	}
	return &mcp.ReadResourceResult{Contents: []*mcp.ResourceContents{{URI: effect.ContextURI, MIMEType: "text/plain", Text: s.Context(ctx, call)}}}, nil
}

func (s *service) prompt(name string) (string, error) {
	text, err := fs.ReadFile(s.Prompts, "prompts/"+name+".md")
	return strings.TrimSpace(string(text)), err
}
