package host

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"cinch/host/custom"
	"cinch/host/prompt"
	"cinch/host/window"
	"cinch/internal/event"
	"cinch/internal/workspace"
	"cinch/internal/xdg"
)

const maxAttachments, leastAttachmentBytes = 50, 600

// readTool is the tool that attaches files, and with which a model reads skills.
const readTool = "read_file"

// An attachment is a call that reads a file or lists a folder, or else a server's resource.
type attachment struct {
	name, tool, arguments string
	// isCertain is false for what may be only text, such as the import alias @/lib.
	isCertain bool
}

// attachments share two fifths of the room, and add their images to the request. Files are
// read by the tools, under the agent's policy. What only a prompt file names may be missing.
func (c *conversation) attachments(ctx context.Context, request *event.Message, typed, input string) (parts []prompt.Part, err error) {
	wanted, err := c.mentioned(request.Text, typed)
	if err != nil {
		return nil, err
	}
	room := c.window.Room() * 2 / 5
	for i, a := range wanted {
		limit := max(leastAttachmentBytes, room/(len(wanted)-i+min(1, len(input))))
		result, err := c.fetch(ctx, a, limit)
		if err != nil && a.isCertain {
			return nil, fmt.Errorf("cannot attach %s: %w", a.name, err)
		} else if err != nil {
			c.notify(fmt.Sprintf("@%s is not attached: %v", a.name, err))
			continue
		}
		request.Images, room = append(request.Images, result.Images...), room-window.MessageBytes(result)
		parts = append(parts, prompt.Part{Name: "attachment", Source: a.name, Text: window.Section(fmt.Sprintf("attachment name=%q", a.name), result.Text)})
	}
	if strings.TrimSpace(input) != "" {
		parts = append(parts, prompt.Part{Name: "attachment", Source: "stdin", Text: window.Section(`attachment name="stdin"`, window.Spill(input, max(leastAttachmentBytes, room)))})
	}
	return parts, nil
}

func (c *conversation) fetch(ctx context.Context, a attachment, limit int) (*event.Message, error) {
	if a.tool == "" {
		server, uri, _ := strings.Cut(a.name, ":")
		result, err := c.pool.ReadResource(ctx, server, uri)
		if err == nil {
			result.Text = window.Spill(result.Text, limit)
		}
		return result, err
	}
	user := c.agent
	user.allowed = custom.Tools{}
	result := c.router(user.wholeSet(), limit, c.saw).Call(ctx, event.Call{ID: a.name, Name: a.tool, Arguments: a.arguments})
	if result.Failed {
		return nil, errors.New(result.Text)
	}
	return result, nil
}

func (c *conversation) mentioned(text, typed string) (wanted []attachment, err error) {
	for _, mention := range prompt.Mentions(text) {
		var found attachment
		mention.IsCertain = mention.IsCertain && strings.Contains(typed, mention.Readings[len(mention.Readings)-1].Name)
		for _, reading := range slices.Backward(mention.Readings) {
			found = cmp.Or(c.attachmentFor(reading, found.name == ""), found)
		}
		switch found.isCertain = found.isCertain || mention.IsCertain; {
		case found.name == "" && mention.IsCertain:
			return nil, fmt.Errorf("cannot attach %s: there is no such file", mention.Readings[len(mention.Readings)-1].Name)
		case found.name != "" && !slices.Contains(wanted, found):
			wanted = append(wanted, found)
		}
		if len(wanted) > maxAttachments {
			return nil, fmt.Errorf("the prompt names over %d attachments", maxAttachments)
		}
	}
	return wanted, nil
}

// attachmentFor returns the zero value if the reading names nothing.
func (c *conversation) attachmentFor(r prompt.Reading, mayBeResource bool) attachment {
	path := c.ws.Locate(c.ws.Dir, xdg.ExpandHome(r.Name)).Real
	arguments, _ := json.Marshal(map[string]any{"filePath": r.Name, "path": r.Name, "startLine": r.First, "endLine": r.Last})
	if _, err := os.Stat(path); err != nil {
		if server, uri, _ := strings.Cut(r.Name, ":"); mayBeResource && r.First == 0 && strings.Contains(uri, ":") && c.pool.HasServer(server) {
			return attachment{name: r.Name, isCertain: true}
		}
		return attachment{}
	}
	if workspace.IsFolder(path) {
		return attachment{name: r.Name, tool: "list_dir", arguments: string(arguments)}
	}
	return attachment{name: r.Name, tool: readTool, arguments: string(arguments)}
}
