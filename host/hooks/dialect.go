package hooks

import (
	"cmp"
	_ "embed"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"
)

type object = map[string]any

// A dialect is how one product speaks to its hooks. In its templates, a string
// that begins with $ stands for a fact of the event.
type dialect struct {
	// Timeout is the default, in seconds.
	Timeout float64
	// Foreign formats the name of a third-party tool from its server's and its own.
	Foreign string
	// Splits means that each call has one file or URL.
	Splits bool
	// PlainContext lists the events whose output, if it is not JSON, is for the model.
	PlainContext []Kind
	// Common is the template for all events, Child for those of a subagent, Call for those of a tool.
	Common, Child, Call object
	Events              map[Kind]object
	Causes              map[string]string
	// Tools has those that go by other names, by ours.
	Tools map[string]foreignTool
}

type foreignTool struct {
	Name string
	// Aliases are further names for matchers.
	Aliases []string
	// Parameters has the dialect's names by ours. The others keep our names.
	Parameters map[string]string
	Response   object
}

//go:embed dialects.json
var dialectsJSON []byte

var dialects = sync.OnceValue(func() (all struct{ VSCode, Copilot, Claude *dialect }) {
	if err := json.Unmarshal(dialectsJSON, &all); err != nil {
		panic(err)
	}
	return all
})

// toolName is what the dialect calls a tool of ours, or the event's if that is a third party's.
func (d *dialect) toolName(e Event, tool string) string {
	if e.Server != "" && d.Foreign != "" {
		return fmt.Sprintf(d.Foreign, e.Server, e.OwnName)
	}
	return cmp.Or(d.Tools[tool].Name, tool)
}

func (d *dialect) cause(e Event) string {
	if e.Kind == Notification && e.Cause == "" {
		return map[bool]string{true: "permission_prompt", false: "idle_prompt"}[e.Tool != "" || len(e.Effects) > 0]
	}
	return cmp.Or(d.Causes[e.Cause], e.Cause)
}

// input is what a hook reads, on one line.
func (d *dialect) input(e Event, p part, dir string) string {
	now := time.Now().UTC()
	facts := object{
		"$time": now.Format("2006-01-02T15:04:05.000Z"), "$millis": now.UnixMilli(), "$cwd": dir,
		"$event": e.Kind, "$session": e.Session, "$log": e.Log, "$agentID": e.AgentID, "$agent": e.AgentName,
		"$cause": d.cause(e), "$text": e.Text, "$repeated": e.IsRepeated,
	}
	template := maps.Clone(d.Common)
	if e.AgentID != "" {
		maps.Copy(template, d.Child)
	}
	if e.Kind.isOfCall() {
		maps.Copy(template, d.Call)
		tool := d.Tools[p.tool]
		arguments := tool.outward(p.arguments)
		facts["$tool"], facts["$call"], facts["$path"] = d.toolName(e, p.tool), e.CallID, p.arguments["filePath"]
		facts["$arguments"], facts["$argumentsText"], facts["$response"] = arguments, encode(arguments), e.Text
		if tool.Response != nil {
			facts["$response"] = fill(tool.Response, facts)
		}
	}
	maps.Copy(template, d.Events[e.Kind])
	return encode(fill(template, facts)) + "\n"
}

// fill does not look into what it fills in.
func fill(template, facts object) object {
	filled := maps.Clone(template)
	for key, value := range template {
		switch value := value.(type) {
		case object:
			filled[key] = fill(value, facts)
		case string:
			if strings.HasPrefix(value, "$") {
				filled[key] = facts[value]
			}
		}
	}
	return filled
}

// encode leaves & and > as they are, for hooks that search their input as text.
func encode(value any) string {
	var out strings.Builder
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value) // all values come from JSON
	return strings.TrimSuffix(out.String(), "\n")
}

// decode keeps numbers as they are written.
func decode(text string, into any) error {
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	return decoder.Decode(into)
}

// outward translates arguments into the dialect. It drops a stray one with a
// name of the dialect's, which the tool would ignore but a guard believe.
func (t foreignTool) outward(ours object) object {
	theirs := object{}
	maps.Copy(theirs, ours)
	for our, their := range t.Parameters {
		delete(theirs, our)
		delete(theirs, their)
	}
	for our, their := range t.Parameters {
		if value, ok := ours[our]; ok {
			theirs[their] = value
		}
	}
	if end, ok := number(ours["endLine"]); ok && t.countsLines() {
		theirs["limit"] = end - firstLine(ours) + 1
	}
	return theirs
}

// inward translates a hook's new arguments. Of the old ones it keeps those that
// the dialect lacks, such as a command's folder, since the hook cannot have meant them.
func (t foreignTool) inward(theirs, old object) object {
	ours := object{}
	for name, value := range old {
		if _, isKnown := t.Parameters[name]; !isKnown && t.Parameters != nil {
			ours[name] = value
		}
	}
	known := slices.Collect(maps.Values(t.Parameters))
	for name, value := range theirs {
		if !slices.Contains(known, name) {
			ours[name] = value
		}
	}
	for our, their := range t.Parameters {
		if value, ok := theirs[their]; ok {
			ours[our] = value
		}
	}
	if count, ok := number(theirs["limit"]); ok && t.countsLines() {
		ours["endLine"] = firstLine(ours) + count - 1
	}
	return ours
}

// countsLines is true of a tool that takes a number of lines where ours takes the last.
func (t foreignTool) countsLines() bool { return t.Parameters["endLine"] == "limit" }

func firstLine(arguments object) float64 {
	line, _ := number(arguments["startLine"])
	return max(line, 1)
}

// number takes one in quotes too.
func number(value any) (n float64, ok bool) {
	err := json.Unmarshal(fmt.Append(nil, value), &n)
	return n, err == nil
}
