package serverkit

import (
	"context"
	"errors"
	"strings"
	"unicode/utf8"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"cinch/internal/effect"
	"cinch/internal/policy"
)

func (r Result) toMCP() *mcp.CallToolResult {
	text := r.Text
	if !utf8.ValidString(text) { // encoding would replace these later, and outgrow the cap
		text = strings.ToValidUTF8(text, "\uFFFD")
	}
	text = effect.CapResult(text)
	result := &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: text}}, IsError: r.Failed, Meta: r.Meta}
	if r.Image != nil {
		result.Content = append(result.Content, r.Image)
	}
	return result
}

func failure(err error) *mcp.CallToolResult {
	return Result{Text: err.Error(), Failed: true}.after(err).toMCP()
}

// after marks a failed result if this server's own policy is among the causes.
func (r Result) after(cause error) Result {
	if denied, ok := errors.AsType[denial](cause); ok && r.Failed {
		r.Meta = map[string]any{effect.DeniedKey: policy.Verdict(denied).Grounds()}
	}
	return r
}

// textResult is a result that is only text, as it goes over the wire. The SDK's
// own type encodes the text three times, which is a third of a read's cost.
type textResult struct {
	mcp.ResultBase
	Content    [1]textContent `json:"content"`
	IsError    bool           `json:"isError,omitempty"`
	ResultType string         `json:"resultType,omitempty"`
}

type textContent struct {
	Type string `json:"type"`
	Text string `json:"text"`
}

func flattenText(next mcp.MethodHandler) mcp.MethodHandler {
	return func(ctx context.Context, method string, request mcp.Request) (mcp.Result, error) {
		result, err := next(ctx, method, request)
		full, ok := result.(*mcp.CallToolResult)
		if err != nil || !ok || len(full.Content) != 1 {
			return result, err
		}
		flat := &textResult{ResultBase: mcp.ResultBase{Meta: full.Meta}, IsError: full.IsError}
		flat.Content[0] = textContent{"text", full.Content[0].(*mcp.TextContent).Text}
		if request.(*mcp.CallToolRequest).ProtocolVersion() >= inputRequestsRevision {
			flat.ResultType = "complete"
		}
		return flat, nil
	}
}
