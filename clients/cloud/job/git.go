package job

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"iter"
	"os/exec"
	"slices"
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

// An entry is a path's state in a tree. A mode of zeros means that it is absent.
type entry struct{ mode, object, path string }

// changes yields each path that a diff command lists, as it was and as it is.
func (p *plumber) changes(ctx context.Context, command string, args ...string) iter.Seq2[entry, entry] {
	list := splitAtNUL(p.run(ctx, "", append([]string{command, "-r", "-z", "--no-renames"}, args...)...))
	return func(yield func(before, after entry) bool) {
		for change := range slices.Chunk(list, 2) {
			fields, path := strings.Fields(change[0][1:]), change[1] // :OLDMODE NEWMODE OLD NEW STATUS
			if !yield(entry{fields[0], fields[2], path}, entry{fields[1], fields[3], path}) {
				return
			}
		}
	}
}

// stage puts entries in the index, in place of whatever is in their way.
func (p *plumber) stage(ctx context.Context, entries []entry) {
	var list strings.Builder
	for _, e := range entries {
		fmt.Fprintf(&list, "%s %s\t%s\x00", e.mode, e.object, e.path)
	}
	p.run(ctx, list.String(), "update-index", "-z", "--index-info")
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
