package config

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tailscale/hujson"

	"cinch/internal/workspace"
)

// serverKeys are the keys under which an mcp.json lists servers.
var serverKeys = []string{"servers", "mcpServers"}

// ProjectServersFile returns the project's strongest server list, which may be
// an mcp.json that does not exist yet.
func ProjectServersFile(ws workspace.Workspace) string {
	for _, name := range slices.Backward(projectServerFiles) {
		if f, _ := readFile(filepath.Join(ws.Dir, name)); f.text != nil {
			return f.path
		}
	}
	return filepath.Join(ws.Dir, projectServerFiles[0])
}

// FileOfServer returns the strongest of the user's and the project's files that
// has an entry of that name, or "".
func FileOfServer(ws workspace.Workspace, name string) (path string, err error) {
	for _, candidate := range serverFiles(ws) {
		_, parsed, err := readServers(candidate)
		if err != nil {
			return "", err
		}
		if hasKey(parsed.entries(), name) {
			path = candidate
		}
	}
	return path, nil
}

// Written lists the entries of the user's and the project's files, and of one
// more, unmerged and whether or not they are in use. They are not for starting.
func Written(ws workspace.Workspace, extraFile string) (servers []Server) {
	for _, path := range union(serverFiles(ws), []string{extraFile}) {
		_, parsed, _ := readServers(path) // a broken file has no entries
		for name, entry := range parsed.entries() {
			entry.source, entry.Inputs = path, entry.usedInputs(parsed.Inputs, path)
			servers = append(servers, entry.preview(name, ws))
		}
	}
	return servers
}

// AddServer adds an entry to an mcp.json, and leaves all else in it as it is.
func AddServer(ctx context.Context, ws workspace.Workspace, path, name string, definition Definition) error {
	return editServers(ctx, ws, path, func(d *document) error {
		lists := d.serverLists()
		if slices.ContainsFunc(lists, func(list *hujson.Object) bool { return memberIndex(list, name) >= 0 }) {
			return fmt.Errorf("%s already has a server %q; remove that first, or choose another name", path, name)
		}
		if len(lists) == 0 {
			key := serverKeys[0]
			if filepath.Base(path) == ".mcp.json" {
				key = serverKeys[1]
			}
			if memberIndex(d.root, key) >= 0 {
				return fmt.Errorf("%s: %q must be an object", path, key)
			}
			d.append(d.root, 1, key, struct{}{})
		}
		d.append(d.serverLists()[0], 2, name, definition)
		return nil
	})
}

// RemoveServer removes an entry from an mcp.json, and keeps the comments around it.
func RemoveServer(ctx context.Context, ws workspace.Workspace, path, name string) error {
	return editServers(ctx, ws, path, func(d *document) error {
		err := fmt.Errorf("%s has no server %q; 'cinch mcp list' shows where each is defined", path, name)
		for _, list := range d.serverLists() {
			if i := memberIndex(list, name); i >= 0 {
				removeMember(list, i)
				err = nil
			}
		}
		return err
	})
}

// A document is a file's syntax tree, and the layout for what is added to it.
type document struct {
	root            *hujson.Object
	newline, indent string
}

func editServers(ctx context.Context, ws workspace.Workspace, path string, change func(*document) error) error {
	located := ws.Locate(ws.Dir, path)
	before, err := located.Load(maxFileBytes)
	var data []byte
	switch {
	case err == nil:
		data = []byte(before.Data)
	case !errors.Is(err, fs.ErrNotExist):
		return fmt.Errorf("cannot read %s: %w", path, workspace.Cause(err))
	}
	encoding, _ := workspace.Sniff(data)
	text, err := file{path, encoding.Decode(data)}.edited(change)
	if err != nil {
		return err
	}
	if text = encoding.Encode(text); before == nil && !ws.Contains(located.Real) {
		return workspace.WritePrivate(located.Real, []byte(text)) // a user's list may hold keys
	}
	return workspace.Commit(ctx, workspace.Change{Path: located, Before: before, After: &text})
}

func (f file) edited(change func(*document) error) (string, error) {
	if err := f.decode(&serversFile{}, noRepeatedKeys); err != nil {
		return "", err
	}
	d := &document{newline: "\n", indent: "  "}
	if bytes.Contains(f.text, []byte("\r\n")) {
		d.newline = "\r\n"
	}
	tree, _ := f.parse() // it has just been decoded
	if tree.Value == nil {
		if len(f.text) > 0 && !bytes.HasSuffix(f.text, []byte("\n")) {
			f.text = append(f.text, d.newline...)
		}
		tree = hujson.Value{BeforeExtra: f.text, Value: &hujson.Object{}, AfterExtra: []byte(d.newline + "\n")}
	}
	var isObject bool
	if d.root, isObject = tree.Value.(*hujson.Object); !isObject {
		return "", fmt.Errorf("%s must hold an object", f.path)
	}
	if len(d.root.Members) > 0 {
		lead := string(d.root.Members[0].Name.BeforeExtra)
		if i := strings.LastIndexByte(lead, '\n'); i >= 0 && strings.TrimSpace(lead[i:]) == "" {
			d.indent = lead[i+1:]
		}
	}
	err := change(d)
	return strings.TrimSuffix(tree.String(), "\n"), err
}

func (d *document) serverLists() (lists []*hujson.Object) {
	for _, key := range serverKeys {
		if i := memberIndex(d.root, key); i >= 0 {
			if list, ok := d.root.Members[i].Value.Value.(*hujson.Object); ok {
				lists = append(lists, list)
			}
		}
	}
	return lists
}

func memberIndex(object *hujson.Object, name string) int {
	return slices.IndexFunc(object.Members, func(m hujson.ObjectMember) bool { return m.Name.Value.(hujson.Literal).String() == name })
}

// append adds a member on lines of its own, after the comments that end the object.
func (d *document) append(object *hujson.Object, depth int, name string, value any) {
	margin := strings.Repeat(d.indent, depth)
	comments, closing := cutSpace(object.AfterExtra)
	if !bytes.Contains(closing, []byte("\n")) {
		closing = []byte(d.newline + strings.Repeat(d.indent, depth-1))
	}
	member := hujson.ObjectMember{Name: hujson.Value{BeforeExtra: slices.Concat(comments, []byte(d.newline+margin)), Value: hujson.String(name)}}
	member.Value, _ = hujson.Parse([]byte(" " + strings.ReplaceAll(encode(value, margin, d.indent), "\n", d.newline))) // it was just encoded
	comma := hasTrailingComma(object)
	object.Members, object.AfterExtra = append(object.Members, member), closing
	setTrailingComma(object, comma)
}

func removeMember(object *hujson.Object, i int) {
	member, comma, next := object.Members[i], hasTrailingComma(object), &object.AfterExtra
	if i+1 < len(object.Members) {
		next = &object.Members[i+1].Name.BeforeExtra
	}
	comments, space := cutSpace(slices.Concat(member.Name.BeforeExtra, member.Value.AfterExtra))
	if line, _, ends := bytes.Cut(*next, []byte("\n")); ends && len(bytes.TrimSpace(line)) == 0 {
		space = nil // what follows ends the line
	}
	*next = slices.Concat(comments, space, *next)
	object.Members = slices.Delete(object.Members, i, i+1)
	setTrailingComma(object, comma)
}

// cutSpace splits what stands between two tokens after its last comment.
func cutSpace(extra hujson.Extra) (comments, space hujson.Extra) {
	comments = bytes.TrimRight(extra, " \t\r\n")
	return comments, extra[len(comments):]
}

// hujson writes a comma after the last value exactly if its AfterExtra is not nil.
func hasTrailingComma(object *hujson.Object) bool {
	return len(object.Members) > 0 && object.Members[len(object.Members)-1].Value.AfterExtra != nil
}

func setTrailingComma(object *hujson.Object, wanted bool) {
	if len(object.Members) == 0 {
		return
	}
	last := &object.Members[len(object.Members)-1].Value
	if wanted {
		last.AfterExtra = append(hujson.Extra{}, last.AfterExtra...)
	} else {
		object.AfterExtra, last.AfterExtra = slices.Concat(last.AfterExtra, object.AfterExtra), nil
	}
}
