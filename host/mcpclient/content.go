package mcpclient

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"cinch/internal/effect"
	"cinch/internal/event"
)

// imageTypes are those that every provider accepts. Any other would fail each later request.
var imageTypes = []string{"image/png", "image/jpeg", "image/gif", "image/webp"}

// A rendering turns MCP's kinds of content into text and images.
type rendering struct {
	texts  []string
	images []event.Image
}

func (r *rendering) add(content mcp.Content) {
	switch content := content.(type) {
	case *mcp.TextContent:
		r.texts = append(r.texts, content.Text)
	case *mcp.ImageContent:
		r.addData("An image", content.MIMEType, content.Data)
	case *mcp.AudioContent:
		r.addRemark("Audio", content.MIMEType, content.Data)
	case *mcp.ResourceLink:
		r.texts = append(r.texts, "[Resource "+strings.TrimSuffix(content.URI+": "+cmp.Or(content.Description, content.Name), ": ")+"]")
	case *mcp.EmbeddedResource:
		r.addResource(content.Resource)
	default:
		r.texts = append(r.texts, "[Content that cannot be shown.]")
	}
}

func (r *rendering) addResource(resource *mcp.ResourceContents) {
	switch {
	case resource == nil:
	case len(resource.Blob) == 0:
		r.texts = append(r.texts, resource.Text)
	default:
		r.addData("The resource "+resource.URI, resource.MIMEType, resource.Blob)
	}
}

// addData goes by the data, since a declared type is often wrong.
func (r *rendering) addData(what, declaredType string, data []byte) {
	switch found := http.DetectContentType(data); {
	case slices.Contains(imageTypes, found):
		r.images = append(r.images, event.Image{MediaType: found, Data: data})
	case strings.HasPrefix(found, "text/") && utf8.Valid(data):
		r.texts = append(r.texts, string(data))
	default:
		r.addRemark(what, cmp.Or(declaredType, found), data)
	}
}

func (r *rendering) addRemark(what, mediaType string, data []byte) {
	r.texts = append(r.texts, fmt.Sprintf("[%s (%s, %d bytes) cannot be shown.]", what, mediaType, len(data)))
}

func (s *server) message(r rendering) *event.Message {
	message := &event.Message{Text: strings.Join(r.texts, "\n"), Images: r.images}
	if !s.bundled { // a file must read as it is
		message.Text = s.secrets.redact(message.Text)
	}
	return message
}

func (s *server) toolMessage(result *mcp.CallToolResult) *event.Message {
	var r rendering
	for _, content := range result.Content {
		r.add(content)
	}
	if strings.TrimSpace(strings.Join(r.texts, "")) == "" && result.StructuredContent != nil {
		data, _ := json.Marshal(result.StructuredContent) // it was decoded from JSON
		r.texts = []string{string(data)}
	}
	message := s.message(r)
	message.Text, message.Failed = cmp.Or(message.Text, "[No text.]"), result.IsError
	for key, value := range result.Meta {
		if s.bundled && strings.HasPrefix(key, "cinch/") { // views believe these
			if message.Meta == nil {
				message.Meta = map[string]any{}
			}
			message.Meta[key] = value
		}
	}
	message.Refused = message.Meta[effect.DeniedKey] != nil
	return message
}
