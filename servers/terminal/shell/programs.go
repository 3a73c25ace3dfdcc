package shell

import (
	_ "embed"
	"slices"
	"strings"
	"sync"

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
	// that make it print the names of the files that it would show, and Hushes
	// those that would keep it from that.
	Recursive, Follows, Lister, Hushes nameSet
	// PrefersInput means that it reads a pipe rather than its Default.
	PrefersInput bool

	// SteeredBy lists the variables that can make it do something else, and
	// Helpers the programs that it may itself find on PATH.
	SteeredBy, Helpers nameSet

	// Wraps means that it runs the command that follows its operands. It is
	// itself read-only if Transparent, and adds arguments if Appends.
	Wraps, Transparent, Appends bool
	// Writes is the change that it makes to its operands, for rules to judge.
	// Targets says which: all, last, or rest (all but the first).
	Writes  effect.Change
	Targets string
	// Outputs are the options whose value is a path to write.
	Outputs nameSet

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
