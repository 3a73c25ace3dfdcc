package shell

import (
	_ "embed"
	"runtime"
	"slices"
	"strings"
	"sync"

	"cinch/internal/cli"
	"cinch/internal/effect"
)

//go:embed programs.json
var programsJSON []byte

// A program is an entry of programs.json: what is known of one program, or of
// a subcommand such as "git log". Whatever is not listed is not read-only.
type program struct {
	// Like names the entries whose options this one has too.
	Like nameSet

	// The safe options, by what follows them: nothing (or =VALUE), a value that
	// must be attached, a value, a file to read, or a name and a value.
	Flags, Attached, Values, Files, Pairs nameSet
	// Numbers allows an option such as -20.
	Numbers bool

	// Operands gives each operand's role; a last one that ends in ... repeats.
	// The roles are: text; code, which Check examines; name, of which only
	// metadata is read; file; and tree, a file or all below a folder.
	Operands nameSet
	// Patterns are the options that stand in for the first operand.
	Patterns nameSet
	// Default is the operand assumed when none names a path.
	Default string
	// KeepsLinks means that it does not follow a link that is named to it.
	// Shallow lists the options with which it does not enter one.
	KeepsLinks bool
	Shallow    nameSet
	// Needs lists options of which one must be given if there are operands.
	Needs nameSet
	// NeedsOption means that without any option it reads code from its input.
	NeedsOption bool
	// OptionsFirst means that all after the first operand is an operand.
	OptionsFirst bool
	// Anything means that no argument, known or not, can make it do harm.
	Anything bool
	// Builtin means that bash has its own version, which PATH does not affect.
	// Twin means that the program of that name does just the same.
	Builtin, Twin bool
	// Check names the code that examines what a table cannot.
	Check string

	// Recursive lists the options that make it read trees; empty for always.
	// Follows lists those that make it follow links. Lister holds the options
	// that make it print the names of the files that it would show.
	Recursive, Follows, Lister nameSet

	// Wraps means that it runs the command that follows its operands. It is
	// itself read-only if Transparent, and adds arguments if Appends.
	Wraps, Transparent, Appends bool
	// Writes is the change that it makes to its operands, for rules to judge.
	// Targets says which: all, last, or rest (all but the first).
	Writes  effect.Change
	Targets string

	// Prints says when a git subcommand shows file content: patch, unless told
	// to summarise; option, only if asked to; or matches. WorkTree means that it
	// compares the work tree, and so enters submodules.
	Prints   string
	WorkTree bool

	// Allow and Ask are examples, which the tests check.
	Allow, Ask []string
}

var programs = sync.OnceValue(func() map[string]*program {
	var entries map[string]*program
	mustDecode(programsJSON, &entries)
	byName := map[string]*program{}
	for names, p := range entries {
		for _, like := range p.Like {
			other := entries[like]
			p.Flags, p.Attached = slices.Concat(p.Flags, other.Flags), slices.Concat(p.Attached, other.Attached)
			p.Values, p.Numbers = slices.Concat(p.Values, other.Values), p.Numbers || other.Numbers
		}
		for name := range strings.SplitSeq(names, ", ") {
			byName[name] = p
		}
	}
	return byName
})

// An option is one as it was given.
type option struct {
	name, value string
	// words spells it on its own, apart from any cluster.
	words []string
}

// arguments is a command line taken apart as getopt would.
type arguments struct {
	options  []option
	operands []string
	// beforeSeparator counts the operands before "--"; -1 if there is none.
	beforeSeparator int
	// late holds the option values that follow an operand.
	late []string
	// unknown is the first option that is not listed.
	unknown string
}

func (args arguments) has(names ...string) bool {
	return slices.ContainsFunc(args.options, func(o option) bool { return slices.Contains(names, o.name) })
}

// parse takes the words after the program's name. If stop is set, options end
// at the first operand.
func (p *program) parse(words []string, stop bool) (args arguments) {
	args.beforeSeparator = -1
	for len(words) > 0 {
		word := words[0]
		switch {
		case word == "--":
			args.beforeSeparator = len(args.operands)
			args.operands = append(args.operands, words[1:]...)
			return args
		case len(word) > 1 && word[0] == '-':
			rest := p.parseOption(&args, word, words[1:])
			if len(args.operands) > 0 {
				args.late = append(args.late, words[1:len(words)-len(rest)]...)
			}
			words = rest
		case stop:
			args.operands = words
			return args
		default:
			args.operands, words = append(args.operands, word), words[1:]
		}
	}
	return args
}

// parseOption reads one word of options, and returns the words after its values.
func (p *program) parseOption(args *arguments, word string, rest []string) []string {
	take := func(name string, count int) []string {
		count = min(count, len(rest))
		args.options = append(args.options, option{name, strings.Join(rest[:count], " "), append([]string{name}, rest[:count]...)})
		return rest[count:]
	}
	takesValue := func(name string) bool { return p.Values.has(name) || p.Files.has(name) }
	name, value, hasValue := strings.Cut(word, "=")
	switch {
	case p.Flags.has(word) || p.Numbers && strings.Trim(word[1:], "0123456789") == "":
		return take(word, 0)
	case takesValue(word):
		return take(word, 1)
	case p.Pairs.has(word):
		return take(word, 2)
	case word[1] == '-' && hasValue && (p.Flags.has(name) || takesValue(name)):
		args.options = append(args.options, option{name, value, []string{word}})
		return rest
	}
	for i := 1; i < len(word) && word[1] != '-'; i++ {
		name, value := "-"+word[i:i+1], word[i+1:]
		if takesValue(name) && value == "" {
			return take(name, 1)
		}
		if takesValue(name) || p.Attached.has(name) {
			args.options = append(args.options, option{name, value, []string{name + value}})
			return rest
		}
		if !p.Flags.has(name) {
			break
		}
		if take(name, 0); value == "" {
			return rest
		}
	}
	if args.unknown == "" {
		args.unknown = word
	}
	return rest
}

// runProgram judges a command by its entry, and reports whether all the paths
// in it have been stated.
func (a *analyzer) runProgram(c *invocation, p *program) (understood bool) {
	words, complete := knownPrefix(c.fields[1:])
	switch {
	case p.Anything:
		return true
	case p.Wraps:
		a.unwrap(c, p)
		return true
	case p.Writes != "":
		c.doubt("changes files")
		a.stateWrites(c.w, p, p.parse(words, false))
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
	args := p.parse(words, p.OptionsFirst)
	if p.Check == "sed" && (strings.HasPrefix(args.unknown, "-i") || strings.HasPrefix(args.unknown, "--in")) {
		a.stateWrites(c.w, &program{Writes: effect.Edit, Targets: map[bool]string{true: "all", false: "rest"}[args.has(p.Patterns...)]}, args)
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

func (a *analyzer) stateWrites(w *world, p *program, args arguments) {
	targets := args.operands
	switch p.Targets {
	case "last":
		targets = targets[max(0, len(targets)-1):]
	case "rest":
		targets = targets[min(1, len(targets)):]
	}
	for i, name := range targets {
		change := p.Writes
		if change == effect.Move && i == len(targets)-1 { // the destination
			change = effect.Create
		}
		a.write(w, name, change)
	}
}
