package shell

import (
	"runtime"
	"slices"
	"strings"

	"cinch/internal/cli"
)

// runProgram judges a command by its entry, and reports whether all the paths
// in it have been stated.
func (a *analyzer) runProgram(c *invocation, p *program) (understood bool) {
	words, complete := knownPrefix(c.fields[1:])
	a.stateWrites(c, p)
	switch {
	case p.Anything:
		return true
	case p.Wraps:
		a.unwrap(c, p)
		return true
	case p.Writes != "":
		c.doubt("changes files")
		return false
	case p.Check == "test":
		a.checkTest(c)
		return true
	case p.Check == "printf":
		checkPrintf(c, words)
		return true
	case p.Check == "shell":
		a.checkShell(c)
		return false
	case p.Check == "find":
		return a.checkFind(c, p)
	case !complete:
		c.doubt(notResolved)
		return false
	case p.Check == "git":
		return a.checkGit(c, p, words)
	}
	c.mixed = !p.NeedsOption
	args := p.parse(words, p.OptionsFirst)
	if p.PrefersInput && a.piped && !args.has("--files", "-f", "--file") {
		fromPipe := *p
		fromPipe.Default, p = "", &fromPipe
	}
	return a.checkArguments(c, p, args)
}

func (a *analyzer) checkArguments(c *invocation, p *program, args arguments) bool {
	switch {
	case args.unknown != "":
		c.doubt("has the option " + cli.OneLine(args.unknown, 40) + ", which " + notKnown)
		return false
	case len(p.Needs) > 0 && len(args.operands) > 0 && !args.has(p.Needs...), p.NeedsOption && len(args.options) == 0:
		c.doubt(notKnown)
		return false
	}
	byRole, ok := p.assignRoles(args)
	if !ok {
		c.doubt("has an operand that " + notKnown)
		return false
	}
	for _, o := range args.options {
		if p.Files.has(o.name) {
			byRole["file"] = append(byRole["file"], o.value)
		} else if p.Patterns.has(o.name) {
			byRole["code"] = append(byRole["code"], o.value)
		}
	}
	if runtime.GOOS != "linux" { // BSD's programs take no option after an operand
		byRole["file"] = append(byRole["file"], args.late...)
	}
	if files := slices.Concat(byRole["file"], byRole["tree"]); len(files) > 0 && globsElsewhere(c.fields, files) {
		c.doubt("has a glob where no file belongs; quote it")
	}
	if check := codeChecks[p.Check]; check != nil && !check(strings.Join(byRole["code"], "\n")) {
		c.doubt("has a script or operand that " + notKnown)
	}
	for _, name := range byRole["name"] {
		if args.has(p.Shallow...) && strings.Trim(name, "/") != "" {
			name = strings.TrimRight(name, "/")
		}
		if folder, _, isLink := a.splitLink(c.w, name); isLink && (p.KeepsLinks || args.has(p.Shallow...)) {
			name = folder
		}
		a.look(c.w, name)
	}
	for _, name := range slices.Concat(byRole["file"], byRole["tree"]) {
		if name != "-" {
			a.read(c.w, name)
		}
	}
	if c.reason == "" && (len(p.Recursive) == 0 || args.has(p.Recursive...)) {
		a.readTrees(c, p, args, byRole["tree"])
	}
	return true
}

// globsElsewhere reports whether a glob's first match is taken for a pattern or
// a value. In bash's order, another match could be, and this one be read.
func globsElsewhere(fields []field, files []string) bool {
	for i := 1; i < len(fields); i++ {
		if fields[i].globbed && !fields[i-1].globbed && !slices.Contains(files, fields[i].text) {
			return true
		}
	}
	return false
}

func (p *program) assignRoles(args arguments) (byRole map[string][]string, ok bool) {
	roles := p.Operands
	if args.has(p.Patterns...) {
		roles = roles[1:]
	}
	byRole = map[string][]string{}
	for _, operand := range args.operands {
		// Some programs read further arguments from @FILE.
		if len(roles) == 0 || strings.HasPrefix(operand, "@") && p.Check == "no-response-file" {
			return nil, false
		}
		role, repeats := strings.CutSuffix(roles[0], "...")
		if byRole[role] = append(byRole[role], operand); !repeats {
			roles = roles[1:]
		}
	}
	if p.Default != "" && (len(p.Recursive) == 0 || args.has(p.Recursive...)) {
		if role := strings.TrimSuffix(p.Operands[len(p.Operands)-1], "..."); len(byRole[role]) == 0 {
			byRole[role] = []string{p.Default}
		}
	}
	return byRole, true
}
