// Package toolset decides which tools a model is told of, and holds the host's own.
//
// Third-party tools are deferred once they are too many, and most bundled ones in a
// small window. tool_search brings them in. A deferred tool can be called all the same.
package toolset

import (
	"bytes"
	"context"
	"embed"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"cinch/host/mcpclient"
	"cinch/host/window"
	"cinch/internal/cli"
	"cinch/internal/event"
)

const (
	// Past either of these, all third-party tools are deferred.
	maxForeignTools, maxForeignBytes = 40, 24 << 10
	// Tools that were found stay until they take this much, and then the oldest go.
	maxFoundBytes = 48 << 10
	// smallRoom is that of a window of 12,000 tokens.
	smallRoom = 27_000
)

const ownServer = "(host)"

// IsOwn reports whether a tool is the host's.
func IsOwn(tool *mcpclient.Tool) bool {
	return tool.Server == ownServer && tool.Name == tool.OwnName && !tool.IsBundled()
}

func isForeign(tool *mcpclient.Tool) bool { return !tool.IsBundled() && !IsOwn(tool) }

var (
	//go:embed tools
	definitions embed.FS
	// essential lists the tools that are offered in any window.
	//go:embed essential.txt
	essential string

	searchTool = ownTool("tool_search")
)

// The host's own tools, besides the search, which a [Set] adds when there is something to find.
var (
	Todos      = ownTool("manage_todo_list")
	Questions  = ownTool("ask_questions")
	Completion = ownTool("task_complete")
)

func ownTool(name string) func() *mcpclient.Tool {
	return sync.OnceValue(func() *mcpclient.Tool {
		tool := &mcpclient.Tool{Server: ownServer, OwnName: name}
		var compact bytes.Buffer
		data, _ := definitions.ReadFile("tools/" + name + ".json")
		if json.Compact(&compact, data) != nil || json.Unmarshal(compact.Bytes(), &tool.ToolSpec) != nil {
			panic("the definition of " + name + " is broken")
		}
		return tool
	})
}

// A Set is one agent's tools. It is not safe for concurrent use.
type Set struct {
	// All can be called. Offered are those that the model is told of.
	All, Offered []*mcpclient.Tool
	// Unlisted is what else the search can find.
	Unlisted []Entry
	// Ask puts the model's questions to the user.
	Ask func(context.Context, event.Question) event.Answer
	// Completed is set by task_complete.
	Completed *event.Stop

	deferred []*mcpclient.Tool
	// found names the deferred tools that are offered, oldest first.
	found []string
	room  int
}

// Recall takes over what an earlier process had found.
func (s *Set) Recall(start *event.Start) {
	if at := slices.IndexFunc(start.Tools, func(t event.ToolSpec) bool { return t.Name == searchTool().Name }); at >= 0 {
		for _, tool := range start.Tools[at+1:] {
			s.found = append(s.found, tool.Name)
		}
	}
}

// Update chooses among some tools, for a request of room bytes. Those named
// in without are not offered.
func (s *Set) Update(tools []*mcpclient.Tool, without []string, room int) {
	foreign, foreignBytes := 0, 0
	for _, tool := range tools {
		if isForeign(tool) {
			foreign, foreignBytes = foreign+1, foreignBytes+window.ToolBytes(tool.ToolSpec)
		}
	}
	s.All, s.Offered, s.deferred, s.room = slices.Clip(tools), nil, nil, room
	for _, tool := range s.All {
		isDeferred := foreign > maxForeignTools || foreignBytes > min(maxForeignBytes, room/8)
		if !isForeign(tool) {
			isDeferred = room < smallRoom && !slices.Contains(strings.Fields(essential), tool.Name)
		}
		switch {
		case slices.Contains(without, tool.Name) && hasOtherEditor(tools, without):
		case isDeferred:
			s.deferred = append(s.deferred, tool)
		default:
			s.Offered = append(s.Offered, tool)
		}
	}
	if len(s.deferred)+len(s.Unlisted) > 0 {
		search := *searchTool()
		search.Description += " " + s.describe()
		s.All, s.Offered = append(s.All, &search), slices.Concat(s.Offered, []*mcpclient.Tool{&search}, s.offeredFinds())
	}
}

// hasOtherEditor is false if the user has narrowed the tools to those that a profile leaves out.
func hasOtherEditor(tools []*mcpclient.Tool, without []string) bool {
	return slices.ContainsFunc(tools, func(t *mcpclient.Tool) bool {
		return t.Traits.Edits && t.Name != "create_file" && !slices.Contains(without, t.Name)
	})
}

// fits reports whether a tool is small enough to be offered, were it the only one found.
func (s *Set) fits(tool *mcpclient.Tool) bool { return window.ToolBytes(tool.ToolSpec) <= s.room*2/5 }

func (s *Set) offeredFinds() (found []*mcpclient.Tool) {
	limit := min(maxFoundBytes, s.room/5)
	for _, name := range slices.Backward(s.found) {
		if at := slices.IndexFunc(s.deferred, func(t *mcpclient.Tool) bool { return t.Name == name }); at >= 0 {
			if size := window.ToolBytes(s.deferred[at].ToolSpec); size <= limit || found == nil && s.fits(s.deferred[at]) {
				found, limit = append(found, s.deferred[at]), limit-size
			}
		}
	}
	slices.Reverse(found)
	return found
}

// describe names bundled tools, and counts the others by server.
func (s *Set) describe() string {
	const limit = 1000
	var parts []string
	counts := map[string]int{}
	for _, tool := range s.deferred {
		if !isForeign(tool) {
			parts = append(parts, tool.Name)
		} else {
			counts[tool.Server]++
		}
	}
	for _, server := range slices.Sorted(maps.Keys(counts)) {
		parts = append(parts, fmt.Sprintf("%s of %s", cli.Count(counts[server], "tool"), server))
	}
	if len(s.Unlisted) > 0 {
		parts = append(parts, fmt.Sprintf("%d skills, agents and instructions that are not listed", len(s.Unlisted)))
	}
	return cli.OneLine(strings.Join(parts, ", "), limit)
}

// Specs returns the offered tools as a model is told of them.
func (s *Set) Specs() (specs []event.ToolSpec) {
	for _, tool := range s.Offered {
		specs = append(specs, tool.ToolSpec)
	}
	return specs
}

// Call runs one of the host's own tools.
func (s *Set) Call(ctx context.Context, name string, arguments json.RawMessage) (*event.Message, error) {
	switch name {
	case searchTool().Name:
		return s.search(arguments)
	case Questions().Name:
		return s.askQuestions(ctx, arguments)
	case Completion().Name:
		return s.complete(arguments)
	}
	return manageTodos(arguments)
}

// OffersAllOf reports whether a server has tools, and none of them is deferred.
func (s *Set) OffersAllOf(server string) bool {
	isOf := func(tool *mcpclient.Tool) bool { return tool.Server == server }
	return slices.ContainsFunc(s.Offered, isOf) && !slices.ContainsFunc(s.deferred, isOf)
}
