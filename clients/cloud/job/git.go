package job

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os/exec"
	"strings"
)

const maxOutputBytes = 256 << 20

// A plumber runs git with one environment. After a failure it runs nothing more, so that a
// sequence of commands needs one check.
type plumber struct {
	env []string
	err error
}

// raw ends a command whose output passes limit bytes.
func (p *plumber) raw(ctx context.Context, limit int, input string, args ...string) []byte {
	if p.err != nil {
		return nil
	}
	var stderr bytes.Buffer
	out := boundedOutput{limit: limit}
	cmd := exec.CommandContext(ctx, "git", args...)
	cmd.Env, cmd.Stdin, cmd.Stdout, cmd.Stderr = p.env, strings.NewReader(input), &out, &stderr
	if err := cmd.Run(); len(out.data) > limit {
		p.err = fmt.Errorf("the output of git %s is over the limit of %d MiB", args[0], limit>>20)
	} else if err != nil {
		p.err = fmt.Errorf("git %s: %w: %s", args[0], err, bytes.TrimSpace(stderr.Bytes()))
	}
	if p.err != nil {
		return nil
	}
	return out.data
}

func (p *plumber) run(ctx context.Context, input string, args ...string) string {
	return strings.TrimSuffix(string(p.raw(ctx, maxOutputBytes, input, args...)), "\n")
}

func splitAtNUL(list string) []string {
	return strings.FieldsFunc(list, func(r rune) bool { return r == 0 })
}

type boundedOutput struct {
	data  []byte
	limit int
}

func (b *boundedOutput) Write(data []byte) (int, error) {
	if b.data = append(b.data, data...); len(b.data) > b.limit {
		return 0, io.ErrShortBuffer
	}
	return len(data), nil
}
