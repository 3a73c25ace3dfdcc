package symbols

import (
	"bytes"
	"cmp"
	"flag"
	"fmt"
	"go/ast"
	"go/parser"
	gotoken "go/token"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
)

var (
	trees       = flag.String("trees", "", "comma-separated folders of source code to compare with universal-ctags, or to benchmark")
	differences = flag.Bool("differences", false, "list each difference from universal-ctags")
)

// wantedKinds holds, for each language, the kinds by which ctags means a function or a type.
var wantedKinds = map[string]string{
	"C":          "function struct union enum typedef",
	"C++":        "function class struct union enum typedef",
	"C#":         "method class struct interface enum typedef",
	"Elixir":     "function macro guard delegate callback operator module protocol type",
	"Go":         "func methodSpec struct interface type talias",
	"Java":       "method class interface enum annotation",
	"JavaScript": "function method generator getter setter class",
	"Kotlin":     "method class interface object typealias",
	"Lua":        "function",
	"Markdown":   "chapter section subsection subsubsection l4subsection l5subsection",
	"PHP":        "function class interface trait",
	"Protobuf":   "message enum service rpc",
	"Python":     "function member class",
	"Ruby":       "method singletonMethod class module",
	"Rust":       "function method struct enum interface typedef",
	"Sh":         "function",
	"TypeScript": "function method generator class interface enum alias",
}

var anonymous = regexp.MustCompile(`^(__anon|anonFunc|[aA]nonymous(Function|Class|Object)|<lambda>|<anonymous>|Companion$)`)

// evidence is what the line of a true tag holds, for the kinds that ctags also
// gives to lambda parameters, imports, arrays and object values.
var evidence = map[string]*regexp.Regexp{
	"Kotlin method":    regexp.MustCompile(`\bfun\b`),
	"Lua function":     regexp.MustCompile(`(^|^local\s+|=\s*)function\b`),
	"Sh function":      regexp.MustCompile(`^[^=]*(\{|$)`),
	"TypeScript alias": regexp.MustCompile(`\btype\s+[\w$]+\s*(<|=|$)`),
	"JavaScript class": regexp.MustCompile(`^.{0,200}\b(class|function)\b.{0,200}$`),
}

// readableName takes from the source the quoted names of Kotlin, which ctags garbles.
func (t tag) readableName(lines [][]byte) string {
	if t.language == "Kotlin" && t.kind == "method" {
		if _, quoted, ok := strings.Cut(string(lines[t.line-1]), "fun `"); ok {
			name, _, _ := strings.Cut(quoted, "`")
			return name
		}
	}
	return t.name
}

// isFalse also rejects the Elixir that ctags finds in documentation and other strings.
func (t tag) isFalse(lines [][]byte) bool {
	if t.language == "Elixir" {
		return bytes.Count(bytes.Join(lines[:t.line], newline), []byte(`"""`))%2 == 1
	}
	want := evidence[t.language+" "+t.kind]
	return want != nil && !want.Match(bytes.TrimSpace(lines[t.line-1]))
}

type tag struct {
	name, kind, language string
	line, end            int
}

type tally struct{ wanted, recalled, falseMisses, reported, confirmed, ends, sameEnds int }

// TestAgreesWithCtags counts a tag as found if a symbol has its name and holds its line.
func TestAgreesWithCtags(t *testing.T) {
	tallies := map[string]*tally{}
	files := sourceFiles(t)
	tags := runCtags(t, files)
	for _, path := range files {
		if len(tags[path]) == 0 {
			continue
		}
		language := tags[path][0].language
		text, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		tallies[language] = cmp.Or(tallies[language], &tally{})
		tallies[language].compare(path, bytes.TrimPrefix(text, []byte("\uFEFF")), tags[path])
	}
	for _, language := range slices.Sorted(maps.Keys(tallies)) {
		n := tallies[language]
		t.Logf("%-10s recall %s  without false tags %s  precision %s  same end %s", language,
			share(n.recalled, n.wanted), share(n.recalled, n.wanted-n.falseMisses), share(n.confirmed, n.reported), share(n.sameEnds, n.ends))
		if n.recalled*100 < (n.wanted-n.falseMisses)*95 {
			t.Errorf("%s: recall is under 95%%", language)
		}
	}
}

func share(part, whole int) string {
	return fmt.Sprintf("%6.2f%% of %-7d", 100*float64(part)/float64(max(whole, 1)), whole)
}

func (n *tally) compare(path string, text []byte, tags []tag) {
	symbols, lines := Scan(path, text), bytes.Split(text, newline)
	note := func(what, kind, name string, line int) {
		if *differences {
			source := bytes.TrimSpace(lines[min(line, len(lines))-1])
			fmt.Printf("%s %s %s %s %s:%d: %.140s\n", what, tags[0].language, kind, name, path, line, source)
		}
	}
	byName, confirmed := map[string][]int{}, map[int]bool{}
	for i, s := range symbols {
		byName[comparableName(s.Name)] = append(byName[comparableName(s.Name)], i)
	}
	for _, tag := range tags {
		tag.line = min(tag.line, len(lines))
		match := -1
		for _, i := range byName[comparableName(tag.readableName(lines))] {
			s := symbols[i]
			if first := s.Line - bytes.Count(text[s.Start:s.head.start], newline); first <= tag.line && tag.line <= s.EndLine {
				match, confirmed[i] = i, true
			}
		}
		if !slices.Contains(strings.Fields(wantedKinds[tag.language]), tag.kind) || anonymous.MatchString(tag.name) {
			continue
		}
		switch n.wanted++; {
		case match < 0 && tag.isFalse(lines):
			n.falseMisses++
		case match < 0:
			note("missed", tag.kind, tag.name, tag.line)
		default:
			if n.recalled++; !n.compareEnds(tag, symbols[match]) {
				note("end", fmt.Sprintf("%d/%d", tag.end, symbols[match].EndLine), tag.name, tag.line)
			}
		}
	}
	for i, s := range symbols {
		if !s.Declaration && (s.Kind.IsCallable() || s.Kind.IsType() || s.Kind == Heading) {
			if n.reported++; confirmed[i] {
				n.confirmed++
			} else {
				note("extra", string(s.Kind), s.Name, s.Line)
			}
		}
	}
}

// compareEnds leaves out Markdown, where ctags counts the empty lines after a section.
func (n *tally) compareEnds(t tag, s Symbol) bool {
	if t.end == 0 || t.language == "Markdown" {
		return true
	}
	if n.ends++; t.end == s.EndLine {
		n.sameEnds++
	}
	return t.end == s.EndLine
}

func TestAgreesWithGoParser(t *testing.T) {
	var wanted, exact int
	for _, path := range sourceFiles(t) {
		positions := gotoken.NewFileSet()
		text, _ := os.ReadFile(path)
		file, err := parser.ParseFile(positions, path, text, parser.SkipObjectResolution)
		if err != nil {
			continue
		}
		found := map[string]bool{}
		for _, s := range Scan(path, text) {
			found[fmt.Sprint(s.Name, s.Line, s.EndLine)] = true
		}
		check := func(name *ast.Ident, n ast.Node) {
			key := fmt.Sprint(name.Name, positions.PositionFor(n.Pos(), false).Line, positions.PositionFor(n.End(), false).Line)
			if wanted++; found[key] {
				exact++
			} else if *differences {
				fmt.Println("missed", path, key)
			}
		}
		for n := range ast.Preorder(file) {
			switch n := n.(type) {
			case *ast.FuncDecl:
				check(n.Name, n)
			case *ast.TypeSpec:
				check(n.Name, n)
			}
		}
	}
	if t.Logf("same name and lines: %s", share(exact, wanted)); exact*100 < wanted*99 {
		t.Fail()
	}
}

// comparableName drops spacing and qualifiers, which ctags writes its own way.
func comparableName(name string) string {
	name, _, _ = strings.Cut(strings.Join(strings.Fields(name), ""), "{")
	name, _, _ = strings.Cut(strings.TrimLeft(name, "#"), "#")
	return strings.Trim(name[strings.LastIndexAny(name, ".:")+1:], "`")
}

func sourceFiles(t testing.TB) (files []string) {
	if *trees == "" {
		t.Skip("needs -trees")
	}
	for tree := range strings.SplitSeq(*trees, ",") {
		err := filepath.WalkDir(tree, func(path string, entry fs.DirEntry, err error) error {
			if err == nil && entry.Type().IsRegular() && Supports(path) {
				files = append(files, path)
			}
			return err
		})
		if err != nil {
			t.Fatal(err)
		}
	}
	return files
}

func runCtags(t *testing.T, files []string) map[string][]tag {
	ctags := exec.Command("ctags", "--options=NONE", "--quiet", "-L", "-", "-x", "--sort=no",
		"--languages="+strings.Join(slices.Sorted(maps.Keys(wantedKinds)), ","),
		"--_xformat=%F\t%{language}\t%K\t%n\t%{end}\t%N")
	ctags.Stdin = strings.NewReader(strings.Join(files, "\n"))
	out, err := ctags.Output()
	if err != nil {
		t.Fatal(err)
	}
	tags := map[string][]tag{}
	for line := range strings.SplitSeq(string(out), "\n") {
		if f := strings.SplitN(line, "\t", 6); len(f) == 6 {
			number, _ := strconv.Atoi(f[3])
			end, _ := strconv.Atoi(f[4])
			tags[f[0]] = append(tags[f[0]], tag{f[5], f[2], f[1], max(number, 1), end})
		}
	}
	return tags
}
