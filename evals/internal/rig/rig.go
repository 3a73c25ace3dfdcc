// Package rig drives a built server over stdio, as a client would, and times it.
package rig

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// A Server is a running server.
type Server struct {
	*mcp.ClientSession
	pid int
}

// Start runs a binary with root as its workspace, and home as its cache and config folder.
func Start(ctx context.Context, binary, root, home string) (*Server, error) {
	cmd := exec.CommandContext(ctx, binary, "--root", root)
	cmd.Env, cmd.Stderr = append(os.Environ(), "XDG_CACHE_HOME="+home, "XDG_CONFIG_HOME="+home), os.Stderr
	session, err := mcp.NewClient(&mcp.Implementation{Name: "rig"}, nil).Connect(ctx, &mcp.CommandTransport{Command: cmd}, nil)
	if err != nil {
		return nil, err
	}
	return &Server{session, cmd.Process.Pid}, nil
}

// Call returns a tool's text.
func (s *Server) Call(ctx context.Context, tool string, arguments map[string]any) (string, error) {
	result, err := s.CallTool(ctx, &mcp.CallToolParams{Name: tool, Arguments: arguments})
	if err != nil {
		return "", err
	}
	text := result.Content[0].(*mcp.TextContent).Text
	if result.IsError {
		return "", errors.New(text)
	}
	return text, nil
}

// PeakMiB returns the most memory that the server has held. It needs Linux.
func (s *Server) PeakMiB() int {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", s.pid))
	_, rest, _ := strings.Cut(string(status), "VmHWM:")
	number, _, _ := strings.Cut(strings.TrimSpace(rest), " ")
	kib, _ := strconv.Atoi(number)
	return kib >> 10
}

// Milliseconds times one piece of work.
func Milliseconds(work func()) float64 {
	began := time.Now()
	work()
	return time.Since(began).Seconds() * 1000
}

// Median returns the middle value, or the upper of two.
func Median(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }

// Must ends the program on an error.
func Must[T any](value T, err error) T {
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	return value
}
