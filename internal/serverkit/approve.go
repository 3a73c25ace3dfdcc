package serverkit

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"cinch/internal/cli"
	"cinch/internal/config"
	"cinch/internal/effect"
	"cinch/internal/policy"
)

// A denial is the error of a call that the policy denies.
type denial policy.Verdict

func (d denial) Error() string { return policy.Verdict(d).Refusal("") }

// errAbandoned means that the host has left the call, so that no further plan would get an answer.
var errAbandoned = errors.New("the host did not approve it")

// approve returns nil if the effects may be carried out. Whatever goes wrong
// on the way is a refusal.
func (c *Call) approve(ctx context.Context, effects []effect.Effect) error {
	if c.hosted && len(c.policy.Rules) == 0 && !c.policy.ReadOnly {
		return c.handOver(ctx, effects)
	}
	verdict := c.policy.Judge(c.tool, effects)
	switch {
	case verdict.Decision == policy.Deny:
		return denial(verdict)
	case c.hosted:
		return c.handOver(ctx, effects)
	case verdict.Decision == policy.Allow:
		return nil
	}
	scope, err := c.AskUser(ctx, c.tool, effects, verdict)
	if err != nil {
		return errors.New(verdict.Refusal(err.Error()))
	}
	rules, err := config.Remember(c.Workspace.Dir, scope, verdict)
	if err != nil {
		return fmt.Errorf("Not run: the approval could not be saved: %w", err)
	}
	c.client.remember(c.Workspace.Dir, rules)
	return nil
}

// handOver lets cinch's host judge the effects.
func (c *Call) handOver(ctx context.Context, effects []effect.Effect) error {
	answer, err := c.Elicit(ctx, &mcp.ElicitParams{
		Meta:            mcp.Meta{effect.Extension: effects},
		Message:         "Run " + c.tool + "?",
		RequestedSchema: form(map[string]any{}),
	})
	if err != nil {
		return fmt.Errorf("Not run: %w: %w", errAbandoned, err)
	}
	if answer.Action != "accept" {
		if reason, ok := effect.FromMeta[string](answer.Meta, effect.RefusalKey); ok {
			return errors.New(reason)
		}
		return fmt.Errorf("Not run: %w.", errAbandoned)
	}
	if grant, ok := effect.FromMeta[effect.Grant](answer.Meta, effect.GrantKey); ok {
		c.Grant = &grant
	}
	return nil
}

// AskUser has the client show effects for approval. who says whose they are.
// The error is a clause that says why there is no approval.
func (c *Call) AskUser(ctx context.Context, who string, effects []effect.Effect, verdict policy.Verdict) (config.Scope, error) {
	message := fmt.Sprintf("Allow %s?\n\n%s\n\nIt asks because %s.", who, policy.Describe(effects), verdict.Grounds())
	fields := map[string]any{}
	if len(verdict.Allow) > 0 {
		rules := strings.Join(verdict.Allow, ", ")
		message += "\nAny scope but once saves the rule " + rules
		fields["scope"] = map[string]any{
			"type": "string", "title": "Allow for", "enum": config.Scopes, "default": config.Once,
			"description": "How long to allow " + cli.Printable(rules),
		}
	}
	answer, err := c.Elicit(ctx, &mcp.ElicitParams{Message: cli.Printable(message), RequestedSchema: form(fields)})
	switch {
	case errors.Is(err, ErrCannotAsk):
		return "", err
	case err != nil:
		return "", fmt.Errorf("asking failed (%w)", err)
	case answer.Action != "accept": // some clients decline without showing anything
		return "", errors.New("the client gave no approval")
	}
	scope, _ := answer.Content["scope"].(string)
	return config.Scope(scope), nil
}

func form(fields map[string]any) map[string]any {
	return map[string]any{"type": "object", "properties": fields}
}
