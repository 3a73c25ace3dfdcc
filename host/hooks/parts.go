package hooks

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"strings"

	"cinch/internal/workspace"
)

// The tools whose calls are split, and those that the parts resemble.
const (
	createTool       = "create_file"
	replaceTool      = "replace_string_in_file"
	multiReplaceTool = "multi_replace_string_in_file"
	patchTool        = "apply_patch"
	fetchTool        = "fetch_webpage"
)

// A part is a call as one run of a hook sees it: all of it, or what it does to one file or URL.
type part struct {
	tool      string
	arguments object
}

// A call is the parts of one, and the way to make them one again.
type call struct {
	parts []part
	join  func([]part) (object, error)
}

// split reads the arguments as leniently as the bundled tools do, so that a
// hook sees what they will act on.
func split(ws workspace.Workspace, e Event, isWanted bool) call {
	arguments, _ := unquote(string(e.Arguments)).(object)
	c := call{[]part{{e.Tool, arguments}}, func(parts []part) (object, error) { return parts[0].arguments, nil }}
	if e.Server != "" {
		return c
	}
	withList := func(key string, item func(part) any) func([]part) (object, error) {
		return func(parts []part) (object, error) {
			joined, list := maps.Clone(arguments), make([]any, len(parts))
			for i, p := range parts {
				list[i] = item(p)
			}
			joined[key] = list
			return joined, nil
		}
	}
	makeAbsolute(ws, arguments, "filePath")
	var many call
	switch e.Tool {
	case "list_dir":
		makeAbsolute(ws, arguments, "path")
	case multiReplaceTool:
		many.join = withList("replacements", func(p part) any { return p.arguments })
		list := listAt(arguments, "replacements")
		for i := range list {
			if item, ok := unquote(list[i]).(object); ok {
				makeAbsolute(ws, item, "filePath")
				list[i], many.parts = item, append(many.parts, part{replaceTool, item})
			}
		}
		if !e.Kind.decides() {
			many.parts = oneForEachFile(many.parts)
		}
	case fetchTool:
		many.join = withList("urls", func(p part) any { return p.arguments["url"] })
		for _, url := range listAt(arguments, "urls") {
			many.parts = append(many.parts, part{fetchTool, object{"url": url, "query": text(arguments["query"])}})
		}
	case patchTool:
		many.join = func([]part) (object, error) {
			return nil, errors.New("it would change the arguments, which it cannot do to a patch; make the edit with another tool")
		}
		many.parts = patchParts(ws, text(arguments["input"]))
	}
	if isWanted && len(many.parts) > 0 {
		return many
	}
	return c
}

// oneForEachFile joins replacements that have been made, so that a formatter runs once.
func oneForEachFile(parts []part) (joined []part) {
	byFile := map[string][]object{}
	for _, p := range parts {
		path := text(p.arguments["filePath"])
		if byFile[path] = append(byFile[path], p.arguments); len(byFile[path]) == 1 {
			joined = append(joined, part{p.tool, maps.Clone(p.arguments)})
		}
	}
	for _, p := range joined {
		for _, key := range []string{"oldString", "newString"} {
			var texts []string
			for _, arguments := range byFile[text(p.arguments["filePath"])] {
				texts = append(texts, text(arguments[key]))
			}
			p.arguments[key] = strings.Join(texts, "\n")
		}
	}
	return joined
}

func text(value any) string {
	s, _ := value.(string)
	return s
}

// unquote decodes JSON that stands in a string, at any depth of quoting.
func unquote(value any) any {
	for {
		var inner any
		if s, ok := value.(string); !ok || decode(s, &inner) != nil {
			return value
		}
		value = inner
	}
}

func listAt(arguments object, key string) []any {
	list, ok := unquote(arguments[key]).([]any)
	if ok {
		arguments[key] = list
	}
	return list
}

// makeAbsolute spells a path as all three products do. It leaves links as they are named.
func makeAbsolute(ws workspace.Workspace, arguments object, key string) {
	if path, err := ws.Resolve(text(arguments[key])); err == nil {
		arguments[key] = cmp.Or(path.Link, path.Real)
	}
}

// patchParts makes a creation of each added file and each target of a move, and
// a replacement of the others.
func patchParts(ws workspace.Workspace, patch string) (parts []part) {
	lines := strings.Split(strings.ReplaceAll(strings.TrimPrefix(patch, "\uFEFF"), "\r\n", "\n"), "\n")
	end := len(lines)
	for i, line := range slices.Backward(lines) {
		header, name, _ := strings.Cut(line, ":")
		tool := replaceTool
		if header == "*** Add File" || header == "*** Move to" {
			tool = createTool
		} else if header != "*** Update File" && header != "*** Delete File" {
			continue
		}
		p := part{tool, object{"filePath": strings.TrimSpace(name)}}
		if body := lines[i+1 : end]; tool == createTool {
			p.arguments["content"] = side(body, "-")
		} else {
			p.arguments["oldString"], p.arguments["newString"] = side(body, "+"), side(body, "-")
		}
		makeAbsolute(ws, p.arguments, "filePath")
		parts, end = append(parts, p), i
	}
	slices.Reverse(parts)
	return parts
}

// side is the text of hunks, less the lines with a mark.
func side(lines []string, without string) string {
	var out strings.Builder
	for _, line := range lines {
		if line == "" || strings.HasPrefix(line, without) || strings.HasPrefix(line, "@@") || strings.HasPrefix(line, "*** ") {
			continue
		}
		if strings.ContainsAny(line[:1], " +-") {
			line = line[1:]
		}
		out.WriteString(line + "\n")
	}
	return out.String()
}
