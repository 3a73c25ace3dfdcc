package shell

import (
	"cmp"
	_ "embed"
	"encoding/json"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"

	"cinch/internal/effect"
)

//go:embed variables.json
var variablesJSON []byte

// variableKinds sorts variables by what they can do. A name may end in *.
type variableKinds struct {
	// Printable ones hold no secret. Numeric ones are the shell's own, and hold none either.
	Printable, Numeric nameSet
	// Inert ones change only how output looks.
	Inert nameSet
	// SteerShell ones change what a command line means. They never carry over.
	SteerShell nameSet
	// SteerPrograms ones can make any reading program do something else.
	SteerPrograms nameSet
	// Special ones do not simply hold what they are given.
	Special nameSet
}

var kinds = sync.OnceValue(func() (k variableKinds) {
	mustDecode(variablesJSON, &k)
	return k
})

func mustDecode(data []byte, into any) {
	if err := json.Unmarshal(data, into); err != nil {
		panic(err)
	}
}

// A nameSet is written as one string of names.
type nameSet []string

func (s *nameSet) UnmarshalText(text []byte) error {
	*s = strings.Fields(string(text))
	return nil
}

func (s nameSet) has(name string) bool { return slices.Contains(s, name) }

func (s nameSet) matches(name string) bool {
	return slices.ContainsFunc(s, func(pattern string) bool {
		prefix, isPrefix := strings.CutSuffix(pattern, "*")
		return pattern == name || isPrefix && strings.HasPrefix(name, prefix)
	})
}

// SteersShell reports whether a variable changes what a command line means.
func SteersShell(name string) bool { return kinds().SteerShell.matches(name) }

// An Environment is the variables that a command starts with.
type Environment struct {
	// Launch is what the user started the server with, which is trusted.
	Launch map[string]string
	// Carried is what earlier commands exported, or unset if nil.
	Carried map[string]*string
}

// Get returns a variable's value.
func (e Environment) Get(name string) (string, bool) {
	if value, ok := e.Carried[name]; ok {
		if value == nil {
			return "", false
		}
		return *value, true
	}
	value, ok := e.Launch[name]
	return value, ok
}

// List returns the variables for which keep is true, as NAME=value.
func (e Environment) List(keep func(name, value string) bool) []string {
	list := make([]string, 0, len(e.Launch)+len(e.Carried))
	for name, value := range e.Launch {
		if _, changed := e.Carried[name]; !changed && keep(name, value) {
			list = append(list, name+"="+value)
		}
	}
	for name, value := range e.Carried {
		if value != nil && keep(name, *value) {
			list = append(list, name+"="+*value)
		}
	}
	return list
}

// lookup returns a variable's value, if it is known and no secret.
func (a *analyzer) lookup(w *world, name string) (value expand.Variable, known bool) {
	var text string
	isSet := true
	switch assigned, ok := w.vars[name]; {
	case ok && assigned != nil:
		text = *assigned
	case name == "PWD" && !ok && !w.lost:
		text = w.dir
	case !ok && kinds().Printable.has(name):
		text, isSet = a.Env.Get(name)
	default:
		return value, false
	}
	return expand.Variable{Set: isSet, Kind: expand.String, Str: text}, true
}

func (a *analyzer) isHarmlessUnknown(w *world, name string) bool {
	_, assigned := w.vars[name]
	return assigned || name == "PWD" || kinds().Numeric.has(name)
}

// variables lets the expansion library read a world.
type variables struct {
	a *analyzer
	w *world
}

func (v variables) Get(name string) expand.Variable {
	if name == "PWD" { // the library also globs from here
		return expand.Variable{Set: true, Kind: expand.String, Str: v.w.dir}
	}
	value, _ := v.a.lookup(v.w, name)
	return value
}

func (variables) Each(func(string, expand.Variable) bool) {}

// assignedValue walks an assignment, and returns its value if that is known.
func (a *analyzer) assignedValue(w *world, assign *syntax.Assign) *string {
	if assign.Array != nil || assign.Index != nil {
		a.doubt(a.text(assign), "assigns to an array, whose subscripts can run commands")
		a.within(w, assign)
		return nil
	}
	value := new(string)
	if assign.Value != nil {
		value = a.value(w, assign.Value)
	}
	if a.noteValue(value); assign.Append || assign.Naked {
		return nil
	}
	return value
}

// noteValue remembers what a value could do once the analysis has lost track of it.
func (a *analyzer) noteValue(value *string) {
	a.hasWildText = a.hasWildText || value != nil && strings.ContainsAny(*value, "*?[")
	a.hasSubscript = a.hasSubscript || value != nil && strings.Contains(*value, "[") && strings.ContainsAny(*value, "$`")
}

// checkAssignable doubts a shell variable whose value anything but the script would see.
func (a *analyzer) checkAssignable(name, text string) {
	k := kinds()
	if _, exported := a.Env.Get(name); exported || k.Special.matches(name) || k.SteerShell.matches(name) || k.SteerPrograms.matches(name) {
		a.Stateful = true
		a.record(effect.Command{Text: text, Words: []string{name + "="}, Reason: "sets a variable that can change what commands do"})
	}
}

// checkPrefix doubts a variable that is set for one command, unless it is inert.
func (a *analyzer) checkPrefix(name string, value *string) {
	if isInert(name, value) {
		return
	}
	command := effect.Command{Text: name + "=...", Reason: "sets a variable that can change what the command does"}
	if value != nil {
		command.Text = name + "=" + *value
		command.Words = []string{command.Text}
	}
	a.record(command)
}

func isInert(name string, value *string) bool {
	if value == nil {
		return false
	}
	namesNoFile := !strings.HasPrefix(*value, "/") && !strings.HasPrefix(*value, ":") && !strings.Contains(*value, "..")
	return kinds().Inert.matches(name) && namesNoFile || (name == "PAGER" || name == "GIT_PAGER") && (*value == "cat" || *value == "")
}

// tampered says why a program's name may not mean the program that is known.
func (a *analyzer) tampered(w *world, name string, p *program) (reason string) {
	for _, variable := range slices.Sorted(maps.Keys(a.Env.Carried)) {
		if (kinds().SteerPrograms.matches(variable) || p.SteeredBy.matches(variable)) && !isInert(variable, a.Env.Carried[variable]) {
			return "runs with " + variable + " as an earlier command left it; unset that"
		}
	}
	path, _ := a.Env.Get("PATH")
	launchPath := a.Env.Launch["PATH"]
	mayBeInside := func(dir string) bool { return !filepath.IsAbs(dir) || a.Workspace.Contains(dir) }
	if path == launchPath && !slices.ContainsFunc(filepath.SplitList(path), mayBeInside) {
		return ""
	}
	for _, program := range append([]string{name}, p.Helpers...) {
		found := a.findProgram(w, program, path)
		if !strings.Contains(program, "/") && (found != a.findProgram(w, program, launchPath) || a.Workspace.Contains(found)) {
			return "would run " + cmp.Or(found, program) + ", which PATH now finds first"
		}
	}
	return ""
}

func (a *analyzer) findProgram(w *world, name, path string) string {
	for dir := range strings.SplitSeq(path, string(os.PathListSeparator)) {
		if !filepath.IsAbs(dir) {
			dir = filepath.Join(w.dir, dir)
		}
		if found, err := exec.LookPath(filepath.Join(dir, name)); err == nil {
			return filepath.Join(a.locate(w, dir).Real, filepath.Base(found))
		}
	}
	return ""
}

// Exported reads the output of `export -p`.
func Exported(listing string) (map[string]string, error) {
	file, err := syntax.NewParser().Parse(strings.NewReader(listing), "")
	if err != nil {
		return nil, err
	}
	exported := map[string]string{}
	syntax.Walk(file, func(node syntax.Node) bool {
		if assign, ok := node.(*syntax.Assign); ok && assign.Name != nil && assign.Value != nil {
			if value, err := expand.Literal(&expand.Config{}, assign.Value); err == nil {
				exported[assign.Name.Value] = value
			}
		}
		return true
	})
	return exported, nil
}
