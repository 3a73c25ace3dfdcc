package shell

import (
	"slices"
	"strings"
)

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
