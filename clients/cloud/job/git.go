package job

import (
	"bytes"
	"context"
	"fmt"
	"os/exec"
	"strings"
)

// A plumber runs git with one environment. After a failure it runs nothing more, so that a
// sequence of commands needs one check.
type plumber struct {
	env []string
	err error
}

func (p *plumber) raw(ctx context.Context, input string, args ...string) []byte {
	if p.err != nil {
		return nil
	}
	var stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, "git", args...)
	cmd.Env, cmd.Stdin, cmd.Stderr = p.env, strings.NewReader(input), &stderr
	out, err := cmd.Output()
	if err != nil {
		p.err = fmt.Errorf("git %s: %w: %s", args[0], err, bytes.TrimSpace(stderr.Bytes()))
	}
	return out
}

func (p *plumber) run(ctx context.Context, input string, args ...string) string {
	return strings.TrimSuffix(string(p.raw(ctx, input, args...)), "\n")
}

func splitAtNUL(list string) []string {
	return strings.FieldsFunc(list, func(r rune) bool { return r == 0 })
}
