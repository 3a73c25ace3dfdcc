//go:build all

package e2e

import (
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"
	"unicode/utf8"
)

var languageServers = flag.String("language-servers", "gopls,pyright,typescript", "the real servers to test, which may include clangd and rust-analyzer")

// A sample is a project in which a library defines greet, and two types with a
// method area. Its user calls greet, after a comment and a string that hold that name.
type sample struct {
	files         map[string]string
	library, user string
	// broken is greet's parameter, without which the call is wrong, at the text culprit.
	broken, culprit string
	// config, in the file configFile, makes the user wrong.
	configFile, config, configSays string
}

var samples = map[string]sample{
	"gopls": {
		library: "app/lib/lib.go", user: "app/é use.go", broken: "n int", culprit: "42",
		configFile: "app/go.mod", config: "module renamed\n\ngo 1.26\n", configSays: "example/lib",
		files: map[string]string{
			"app/go.mod":     "module example\n\ngo 1.26\n",
			"app/lib/lib.go": "package lib\n\nfunc Greet(n int) string { return \"\" }\n\ntype Disc struct{}\n\nfunc (Disc) Area() int { return 3 }\n\ntype Box struct{}\n\nfunc (*Box) Area() int { return 4 }\n",
			"app/é use.go":   "package app\n\nimport \"example/lib\"\n\n// Greet is called.\nvar Text = \"Greet é😀\" + lib.Greet(42)\n",
		},
	},
	"pyright": {
		library: "app/lib.py", user: "app/é use.py", broken: "n: int", culprit: "42",
		configFile: "app/pyrightconfig.json", config: `{"reportUnusedVariable": "error", "reportUnusedImport": "error"}`, configSays: "is not accessed",
		files: map[string]string{
			"app/pyrightconfig.json": "{}",
			"app/lib.py":             "def Greet(n: int): return ''\nclass Disc:\n    def Area(self): return 3\nclass Box:\n    def Area(self): return 4\n",
			"app/é use.py":           "import lib, os\n\n\n\n# Greet is called.\ntext = 'Greet é😀' + lib.Greet(42)\n",
		},
	},
	"typescript": {
		library: "app/lib.ts", user: "app/é use.ts", broken: "n: number", culprit: "42",
		configFile: "app/tsconfig.json", config: `{"compilerOptions": {"noUnusedLocals": true}}`, configSays: "never read",
		files: map[string]string{
			"app/tsconfig.json": "{}",
			"app/lib.ts":        "export function Greet(n: number) { return '' }\nexport class Disc {\n  Area() { return 3 }\n}\nexport class Box {\n  Area() { return 4 }\n}\n",
			"app/é use.ts":      "import * as lib from './lib'\n\n\n\n// Greet is called.\nconst text = 'Greet é😀' + lib.Greet(42)\n",
		},
	},
	"clangd": {
		library: "app/lib.h", user: "app/é use.cc", broken: "int n", culprit: "Greet(42",
		configFile: "app/compile_flags.txt", config: "-xc++\n-Werror=missing-variable-declarations\n", configSays: "extern",
		files: map[string]string{
			"app/compile_flags.txt": "-xc++\n",
			"app/lib.h":             "inline int Greet(int n) { return 0; }\nstruct Disc {\n  int Area() { return 3; }\n};\nstruct Box {\n  int Area() { return 4; }\n};\n",
			"app/é use.cc":          "#include \"lib.h\"\n\n\n\n// Greet is called.\nint size = sizeof \"Greet é😀\" + Greet(42);\n",
		},
	},
	"rust-analyzer": {
		library: "app/src/shapes.rs", user: "app/src/lib.rs", broken: "_n: i32", culprit: "shapes::Greet(42",
		configFile: "app/Cargo.toml", config: "[package]\nname = \"app\"\nedition = \"2021\"\n[lints.rust]\nmissing_docs = \"deny\"\n", configSays: "missing documentation",
		files: map[string]string{
			"app/Cargo.toml":    "[package]\nname = \"app\"\nedition = \"2021\"\n",
			"app/src/shapes.rs": "pub fn Greet(_n: i32) -> usize { 0 }\npub struct Disc;\nimpl Disc {\n  pub fn Area() {}\n}\npub struct Box;\nimpl Box {\n  pub fn Area() {}\n}\n",
			"app/src/lib.rs":    "#![allow(non_snake_case)]\npub mod shapes;\n\n\n// Greet is called.\npub fn size() -> usize { \"Greet é😀\".len() + shapes::Greet(42) }\n",
		},
	},
}

func TestRealLanguageServers(t *testing.T) {
	for name := range strings.SplitSeq(*languageServers, ",") {
		t.Run(name, func(t *testing.T) { testSample(t, samples[name]) })
	}
}

func testSample(t *testing.T, s sample) {
	p := newProject(t, s.files)
	call := strings.Split(s.files[s.user], "\n")[5]
	p.write(s.user, "\ufeff"+strings.ReplaceAll(s.files[s.user], "\n", "\r\n"))
	w := (&wire{project: p, revision: oldRevision, answer: accept}).start("lsp")
	library, broken := s.files[s.library], strings.Replace(s.files[s.library], s.broken, "", 1)
	beforeCulprit, _, _ := strings.Cut(call, s.culprit)
	wrongCall := fmt.Sprintf("%s:6:%d: error: ", s.user, 1+utf8.RuneCountInString(beforeCulprit))

	w.errors(s.user).is(noErrors)
	for range 3 { // the library is never opened, and no time passes after a write
		p.write(s.library, broken)
		w.errors(s.user).says(wrongCall)
		p.write(s.library, library)
		w.errors(s.user).is(noErrors)
		must(t, os.Remove(p.path(s.library)))
		w.errors(s.user).says(": error: ")
		p.write(s.library, library)
		w.errors(s.user).is(noErrors)
	}
	p.write(s.library, broken)
	w.awaitNews().says(wrongCall)
	p.write(s.user, "\n"+s.files[s.user])
	w.awaitNews().is("")
	p.write(s.user, s.files[s.user])
	w.errors().says(wrongCall, " checked ")
	p.write(s.library, library)

	w.usages("Greet", s.user).says(s.library+":", ": definition: ", s.user+":6: reference: "+call).lacks("is called")
	w.usages("Area", s.library).says("2 symbols of one name")
	if r := w.usages("Box.Area", s.library).says(": definition: "); strings.Contains(r.text, "\n") || r.text == w.usages("Disc::Area()", s.library).text {
		t.Errorf("Box.Area gave %s", r.text)
	}
	w.call("list_code_usages", object{"symbol": "Greet", "filePath": s.user, "line": 5}).fails("in a comment or string")

	if len(w.asked) != 1 {
		t.Errorf("it asked %q", w.asked)
	}
	p.write(s.configFile, s.config)
	w.errors(s.user).says(s.configSays)
}

func TestGopls(t *testing.T) {
	p := newProject(t, map[string]string{
		"go.mod":          "module example\n\ngo 1.26\n",
		"shape.go":        "package example\n\nimport \"strings\"\n\ntype Shape interface{ Area() int }\n\nvar _ = strings.ToUpper(\"\")\n\nvar _ = Shape.Area\n",
		"disc.go":         "package example\n\ntype Disc struct{}\n\nfunc (Disc) Area() int { return 3 }\n",
		"other_plan9.go":  "package example\n\nvar _ = onPlan9\n",
		"testdata/bad.go": "package bad\n\nvar _ = inTestdata\n",
		"tools/go.mod":    "module tools\n\ngo 1.26\n",
		"tools/tool.go":   "package tools\n\nvar _ = inTools\n",
	})
	w := p.connect("lsp", "--allow", "exec:gopls")
	w.errors().says("No errors or warnings in what was checked.", "the build in ./", "Not checked: 2 files for gopls, such as tools/go.mod")
	w.errors("tools").says("tools/tool.go:3:9: error: undefined: inTools")
	w.errors().says("inTools")
	w.usages("Shape.Area", "shape.go").is("shape.go:5: definition: type Shape interface{ Area() int }\n" +
		"disc.go:5: implementation: func (Disc) Area() int { return 3 }\nshape.go:9: reference: var _ = Shape.Area")
	w.usages("strings.ToUpper", "shape.go").says("/strings/strings.go:", ": definition\n", "shape.go:7: reference: ").lacks("func ToUpper")
	w.errors("other_plan9.go").says("undefined: onPlan9")
	w.errors("testdata/bad.go").fails("passes over what is named testdata")
	p.write("go.mod", "modul example\n")
	w.errors("disc.go").says("go.mod").lacks(noErrors)
}

func TestGoplsFollowsOtherInputs(t *testing.T) {
	p := newProject(t, map[string]string{
		"go.mod": "module example\n\ngo 1.26\n",
		"a.go":   "package example\n\nimport \"embed\"\n\n//go:embed \"all:web site\"\nvar Files embed.FS\n",
		"c/c.go": "package c\n\n// #include \"c.h\"\nimport \"C\"\n\nvar _ = C.one()\n",
		"c/c.h":  "static int one() { return 1; }\n",
	})
	p.env = append(p.env, "CGO_ENABLED=1")
	w := p.connect("lsp", "--allow", "exec:gopls")
	w.errors("a.go").says("no matching files")
	p.write("web site/deep/page", "")
	w.errors("a.go", "c/c.go").is(noErrors)
	must(t, os.RemoveAll(p.path("web site")))
	w.awaitNews().says("a.go:5:", "no matching files")
	p.write("c/c.h", "static int two() { return 2; }\n")
	w.errors("c/c.go").says("C.one")
}

func TestGoplsSaysWhatItLeavesOut(t *testing.T) {
	const use = "\n\nimport \"example\"\n\nvar _ = example.Shared\n"
	p := newProject(t, map[string]string{
		"go.mod": "module example\n\ngo 1.26\n", "a.go": "package example\n\nvar Shared int\n",
		"tagged/t.go": "//go:build e2e\n\npackage tagged" + use, "_ex/x.go": "package x" + use, "w/w_plan9.go": "package w" + use,
		"cli/go.mod": "module cli\n\ngo 1.26\n\nrequire example v0.0.0\n\nreplace example => ../\n", "cli/c.go": "package cli" + use,
	})
	w := p.connect("lsp", "--allow", "exec:gopls")
	for _, name := range []string{"tagged", "_ex", "w", "tagged/t.go", "tagged"} {
		w.errors(name).fails("Not checked: " + name).lacks("No errors")
	}
	w.usages("Shared", "a.go").says("Not searched", "tagged/t.go", "w/w_plan9.go", "cli/c.go")
	p.write("w/w_plan9.go", "package w")
	w.awaitNews().says("No running language server checks w/w_plan9.go")

	p.write(lspConfig, `{"servers": {"gopls": {"initializationOptions": {"buildFlags": ["-tags=e2e"]}}}}`)
	w.errors("tagged").opens(noErrors)
}

func TestTypeScript(t *testing.T) {
	p := newProject(t, map[string]string{
		"tsconfig.json": `{"compilerOptions": {"target": "es2022", "module": "commonjs"}}`,
		"lib/index.ts":  "export * from './core'\n",
		"lib/core.ts":   "export function f(a: number) {}\nexport class K {\n  #p = 1\n  get p() { return this.#p }\n}\n",
		"app.ts":        "import { f } from './lib'\nf(1)\n",
	})
	w := p.connect("lsp", "--allow", "exec:typescript-language-server")
	w.usages("#p", "lib/core.ts").is("lib/core.ts:3: definition: #p = 1\nlib/core.ts:4: reference: get p() { return this.#p }")
	w.usages("p", "lib/core.ts").says("2 symbols of one name")
	p.write("lib/core.ts", "export function f(a: string) {}\n")
	w.awaitNews().says("app.ts:2:3: error: ")
	p.write("tsconfig.json", `{"extends": "./base.json", "compilerOptions": {"strikt": true}}`)
	w.errors("lib/core.ts").says("tsconfig.json:1:1: error: Cannot read file 'base.json'", "tsconfig.json:1:48: error: Unknown compiler option 'strikt'")
	p.write("base.json", `{"compilerOptions": {"loose": true}}`)
	w.errors("lib/core.ts").says("base.json:1:22: error: Unknown compiler option 'loose'").lacks("Cannot read")
}

func TestPyrightQuotesNoGuardedString(t *testing.T) {
	p := newProject(t, map[string]string{".gitignore": "priv", "priv/p.py": "K = 'hunter2'\n", "u.py": "from priv.p import K\nx: int = K\ny: int = 'own'\n"})
	w := p.connect("lsp", "--allow", "exec:pyright-langserver", "--deny", "read:priv/**")
	w.errors("u.py").says("Literal['(withheld)']", "Literal['own']").lacks("hunter")
	p.write("u.py", "from priv.p import K\nz: bytes = K\n")
	w.awaitNews().says("(withheld)").lacks("hunter")
}
