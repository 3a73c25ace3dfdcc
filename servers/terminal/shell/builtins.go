package shell

import (
	"path/filepath"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"cinch/internal/workspace"
)

// statefulBuiltins can set variables or options, or change what later words mean.
var statefulBuiltins = strings.Fields(`. source read readarray mapfile getopts unset export declare typeset local
	readonly let shift shopt alias unalias enable hash umask ulimit set exec`)

// builtin judges the commands that act on the shell itself, if name is one.
func (a *analyzer) builtin(c *invocation, name string) (out outcome, ok bool) {
	args, complete := knownPrefix(c.fields[1:])
	switch {
	case name == "cd" && !c.wrapped:
		return a.changeFolder(c, args, complete), true
	case name == "exit" && !c.wrapped:
		if len(c.fields) > 2 || !complete { // with too many arguments bash goes on
			return either(c.w), true
		}
		return outcome{}, true
	case (name == "break" || name == "continue") && !c.wrapped:
		a.jumps = append(a.jumps, c.w)
		return either(c.w), true
	case name == "set" && complete && setsOnlyErrorOptions(args):
		return either(c.w), true
	case name == "read" && complete && !c.wrapped && readsPlainNames(args):
		a.hasWildText = true
		w := c.w
		for _, variable := range slices.DeleteFunc(args, func(arg string) bool { return arg == "-r" }) {
			a.checkAssignable(variable, c.text)
			w = w.with(variable, nil)
		}
		return either(w), true
	case (name == "source" || name == ".") && (len(args) == 0 || isStream(args[0])), name == "enable", name == "hash" && slices.Contains(args, "-p"):
		a.unknown(c.text, "makes the shell run what cannot be seen")
	case name == "eval" || name == "trap" || name == "alias":
		a.evaluate(c, name)
	case name == "command" && len(args) > 0 && (args[0] == "-v" || args[0] == "-V"):
		if !complete || !codeChecks["program"](strings.Join(args, " ")) {
			c.doubt(notKnown)
		}
		return either(c.w), true
	case name == "command" || name == "builtin":
		if len(args) == 0 || strings.HasPrefix(args[0], "-") {
			return out, false // programs.json knows its flags
		}
		return a.invoke(&invocation{w: c.w, text: strings.TrimSpace(strings.TrimPrefix(c.text, name)), fields: c.fields[1:], wrapped: c.wrapped}), true
	case name == "pushd" || name == "popd" || name == "cd":
	case slices.Contains(statefulBuiltins, name):
		a.Stateful = true
		if c.doubt("changes the shell's state"); name == "exec" {
			return out, false
		}
		a.presume(c.w, args)
		return either(c.w.forgetful()), true
	default:
		return out, false
	}
	a.Stateful = true
	c.doubt("changes the shell's state")
	return either(c.w.unknowable()), true
}

func (a *analyzer) evaluate(c *invocation, name string) {
	code := c.fields[1:]
	if len(code) > 0 && code[0].text == "--" {
		code = code[1:]
	}
	switch {
	case name == "eval":
		a.startScript(c, code, c.w)
	case name == "trap" && len(code) > 1:
		a.startScript(c, code[:1], c.w.unknowable())
	case name == "alias" && len(code) > 0:
		a.unknown(c.text, "gives a name another meaning")
	}
}

func readsPlainNames(args []string) bool {
	return slices.ContainsFunc(args, syntax.ValidName) && !slices.ContainsFunc(args, func(arg string) bool { return arg != "-r" && !syntax.ValidName(arg) })
}

func setsOnlyErrorOptions(args []string) bool {
	for i := 0; i < len(args); i++ {
		letters, named := strings.CutSuffix(args[i], "o")
		if letters == "" || !strings.ContainsAny(letters[:1], "-+") || strings.Trim(letters[1:], "eux") != "" || len(args[i]) < 2 {
			return false
		}
		if named {
			if i++; i == len(args) || !slices.Contains([]string{"pipefail", "errexit", "nounset", "xtrace"}, args[i]) {
				return false
			}
		}
	}
	return len(args) > 0
}

func (a *analyzer) changeFolder(c *invocation, args []string, complete bool) outcome {
	a.Stateful = true
	if len(args) > 0 && args[0] == "--" {
		args = args[1:]
	}
	if home, known := a.lookup(c.w, "HOME"); complete && len(args) == 0 && known {
		args = []string{home.Str}
	}
	if !complete || len(args) != 1 || args[0] == "" || args[0][0] == '-' || c.w.lost && !filepath.IsAbs(args[0]) {
		c.doubt("goes to a folder that is only known when it runs")
		return either(c.w.unknowable())
	}
	logical := filepath.Clean(args[0])
	if !filepath.IsAbs(logical) {
		logical = filepath.Join(c.w.dir, logical)
	}
	target := a.locate(c.w, args[0])
	if a.locate(c.w, logical).Real != target.Real { // bash tries both
		c.doubt("goes up from a link")
		return either(c.w.unknowable())
	}
	a.statePath(target)
	out := outcome{ok: []*world{c.w.in(logical)}}
	// Looking through the folder finds out whether each step can be entered.
	if named := c.w.dir + "/" + args[0]; !a.Workspace.Contains(target.Real) || !workspace.IsFolder(logical+"/.") || !filepath.IsAbs(args[0]) && !workspace.IsFolder(named) {
		out.failed = []*world{c.w}
	}
	return out
}

var (
	fileTests   = strings.Fields("-a -b -c -d -e -f -g -h -k -p -r -s -u -w -x -G -L -N -O -S")
	fileOrders  = strings.Fields("-nt -ot -ef")
	numberTests = strings.Fields("-eq -ne -lt -le -gt -ge")
	textTests   = strings.Fields("= == != < >")
)

// checkTest judges test and [. An unknown word is harmless only where it
// cannot be taken for an operator: -v evaluates subscripts.
func (a *analyzer) checkTest(c *invocation) {
	args := c.fields[1:]
	if last := len(args) - 1; last >= 0 && args[last].text == "]" {
		args = args[:last]
	}
	isText := len(args) == 2 && (args[0].text == "-n" || args[0].text == "-z")
	isComparison := len(args) == 3 && (slices.Contains(textTests, args[1].text) || slices.Contains(numberTests, args[1].text))
	for i, arg := range args {
		afterFileTest := i > 0 && slices.Contains(fileTests, args[i-1].text)
		besideOrder := i > 0 && slices.Contains(fileOrders, args[i-1].text) || i+1 < len(args) && slices.Contains(fileOrders, args[i+1].text)
		switch {
		case !arg.known && (!arg.single || !isText && !isComparison):
			c.doubt(notResolved)
		case arg.text == "-v" || arg.text == "-R":
			c.doubt("tests a variable, whose subscript can run commands")
		case afterFileTest || besideOrder:
			a.look(c.w, arg.text)
		}
	}
}

// condition walks the inside of [[ ]].
func (a *analyzer) condition(w *world, expression syntax.TestExpr) {
	var op string
	var operands []syntax.TestExpr
	switch e := expression.(type) {
	case *syntax.Word:
		a.inspect(w, e)
	case *syntax.ParenTest:
		a.condition(w, e.X)
	case *syntax.UnaryTest:
		op, operands = e.Op.String(), []syntax.TestExpr{e.X}
	case *syntax.BinaryTest:
		op, operands = e.Op.String(), []syntax.TestExpr{e.X, e.Y}
	}
	for _, operand := range operands {
		word, isWord := operand.(*syntax.Word)
		if !isWord {
			a.condition(w, operand)
			continue
		}
		value := a.value(w, word)
		switch isFile := slices.Contains(fileTests, op) || slices.Contains(fileOrders, op); {
		case isFile && value != nil:
			a.look(w, *value)
		case isFile:
			a.doubt(a.text(expression), notResolved)
		case op == "-v" || op == "-R",
			slices.Contains(numberTests, op) && a.text(word) != "$?" && (value == nil || strings.Trim(*value, "0123456789") != ""):
			a.doubt(a.text(expression), "evaluates text as arithmetic, which can run commands")
		case op == "=~" && strings.ContainsAny(a.text(word), "(<>") && strings.ContainsAny(a.text(word), "$`<>"):
			a.unknown(a.text(expression), "has a pattern that cannot be followed")
		}
	}
}
