package harness

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/cespare/xxhash/v2"
	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"cinch/internal/effect"
	"cinch/internal/workspace"
)

const (
	maxFileBytes = 16 << 20
	// codeNotFound tells an agent that a file is yet to be made.
	codeNotFound = -32002
)

var (
	errStale = errors.New("it has changed meanwhile. Read it again, then make your change anew")
	errLossy = errors.New("it is not valid UTF-8 or UTF-16, so writing it as text would damage it. Change it with a command that keeps its other bytes")
)

// versions has a hash of each file's bytes, by its real path. That of a missing file is 0.
type versions map[string]uint64

func (v versions) differs(path string, now uint64) bool {
	was, isKnown := v[path]
	return isKnown && was != now
}

func (v versions) renew(path string, now uint64) {
	if v.differs(path, now) {
		v[path] = now
	}
}

func versionOf(snapshot *workspace.Snapshot) uint64 {
	if snapshot == nil {
		return 0
	}
	return xxhash.Sum64String(snapshot.Data)
}

func (t *turn) versionNow(path string) uint64 {
	snapshot, _ := t.locate(path).Load(maxFileBytes)
	return versionOf(snapshot)
}

type textFile struct {
	snapshot *workspace.Snapshot
	encoding workspace.Encoding
	text     string
}

func load(path workspace.Path) (f textFile, err error) {
	if f.snapshot, err = path.Load(maxFileBytes); err != nil {
		return textFile{}, err
	}
	data := []byte(f.snapshot.Data)
	encoding, isText := workspace.Sniff(data)
	if !isText {
		return textFile{}, errors.New("it is not text")
	}
	f.encoding, f.text = encoding, string(encoding.Decode(data))
	return f, nil
}

func (t *turn) readFile(ctx context.Context, request fileRequest) (result object, err error) {
	err = t.access(ctx, request, effect.Read, func(_ *call, path workspace.Path) error {
		f, err := load(path)
		t.agent.read[path.Real] = versionOf(f.snapshot)
		lines := strings.SplitAfter(f.text, "\n")
		if lines = lines[min(max(request.Line, 1)-1, len(lines)):]; request.Limit > 0 {
			lines = lines[:min(request.Limit, len(lines))]
		}
		result = object{"content": strings.Join(lines, "")}
		return err
	})
	return result, err
}

// writeFile keeps the file's encoding. It fails if the file has changed since the agent read it or asked to change it.
func (t *turn) writeFile(ctx context.Context, request fileRequest) (object, error) {
	if request.Content == nil {
		return nil, &jsonrpc.Error{Code: jsonrpc.CodeInvalidParams, Message: "content must be a text"}
	}
	return object{}, t.access(ctx, request, effect.Write, func(c *call, path workspace.Path) error {
		before, err := load(path)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		after := *request.Content
		if before.encoding.Mark != "" {
			after = before.encoding.Encode(strings.TrimPrefix(after, "\uFEFF"))
		}
		now, next := versionOf(before.snapshot), xxhash.Sum64String(after)
		switch {
		case now == next: // some agents also write the file themselves
		case before.snapshot != nil && (!utf8.ValidString(before.text) || before.encoding.Encode(before.text) != before.snapshot.Data):
			return errLossy
		case t.agent.read.differs(path.Real, now) || c.targets.differs(path.Real, now):
			return errStale
		default:
			if err := workspace.Commit(ctx, workspace.Change{Path: path, Before: before.snapshot, After: &after}); err != nil {
				return err
			}
		}
		t.agent.read.renew(path.Real, next)
		for _, other := range t.running {
			other.targets.renew(path.Real, next)
		}
		return nil
	})
}

// access does some work on a file once that is allowed. It is part of the running call that
// names the file, and needs no second approval; if there is none, it is a call of its own.
func (t *turn) access(ctx context.Context, request fileRequest, kind effect.Kind, work func(*call, workspace.Path) error) error {
	if request.Path == "" {
		return &jsonrpc.Error{Code: jsonrpc.CodeInvalidParams, Message: "path must be given"}
	}
	path := t.locate(request.Path)
	r := report{Kind: "read", RawInput: object{"path": request.Path}}
	if kind == effect.Write {
		r.Kind, r.Content = "edit", []content{{Type: "diff", Path: request.Path, NewText: *request.Content}}
	}
	c := newCall(r)
	at := slices.IndexFunc(t.running, func(other *call) bool {
		isAlike := other.Kind == r.Kind || other.Kind == "edit" && other.isAllowed(kind, path.Real)
		return isAlike && other.refusal == nil && slices.ContainsFunc(other.paths(), func(name string) bool { return t.locate(name).Real == path.Real })
	})
	if at >= 0 {
		c = t.running[at]
	}
	var err error
	if !c.isAllowed(kind, path.Real) {
		err = t.admit(ctx, c, t.action(ctx, c, &r))
	}
	if err == nil {
		if err = work(c, path); errors.Is(err, fs.ErrNotExist) {
			err = &jsonrpc.Error{Code: codeNotFound, Message: "Resource not found: " + request.Path}
		} else if err != nil {
			err = fmt.Errorf("%s: %w", request.Path, workspace.Cause(err))
		}
	}
	if at < 0 {
		if c.Status = "completed"; err != nil {
			c.Status, c.RawOutput = "failed", err.Error()
		}
		t.finish(ctx, c)
	}
	return err
}

// isAllowed takes leave to write a file as leave to read it.
func (c *call) isAllowed(kind effect.Kind, path string) bool {
	return slices.ContainsFunc(c.allowed, func(e effect.Effect) bool {
		return e.Path == path && !e.Presumed && (e.Kind == kind || e.Kind == effect.Write)
	})
}
