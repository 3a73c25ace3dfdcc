package e2e

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"cinch/internal/scripted"
)

// TestScripts runs testdata/scripts. Each starts in $WORK, its workspace, with
// a home folder outside that. Beyond testscript's own commands:
//
//	model FILE        serve a model script, and point cinch at it
//	requests          print the model's requests so far, one per line
//	status N CMD...   run a command that must exit with N
//	expand FILE...    replace $WORK and $FOREIGN, a foreign server, in files
//	put FILE TEXT     write a file, with \n and other Go escapes
func TestScripts(t *testing.T) {
	testscript.Run(t, testscript.Params{
		Dir: "testdata/scripts",
		Setup: func(env *testscript.Env) error {
			self, err := os.Executable()
			env.Vars = append(append(env.Vars, baseEnv...), "HOME="+t.TempDir(), "FOREIGN="+self)
			return err
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"model": startModel, "requests": printRequests, "status": checkStatus, "expand": expandFiles, "put": putFile,
		},
	})
}

var models sync.Map // of each script

func startModel(ts *testscript.TestScript, _ bool, args []string) {
	model, err := scripted.Start([]byte(ts.ReadFile(args[0])))
	ts.Check(err)
	models.Store(ts, model)
	ts.Defer(func() {
		if unused := model.Close(); unused > 0 {
			ts.Fatalf("%s has %d steps that were never asked for", args[0], unused)
		}
	})
	ts.Setenv("OPENAI_BASE_URL", model.URL)
	ts.Setenv("CINCH_MODEL", "scripted")
}

func printRequests(ts *testscript.TestScript, _ bool, _ []string) {
	model, _ := models.Load(ts)
	fmt.Fprintf(ts.Stdout(), "%s\n", bytes.Join(model.(*scripted.Model).Requests(), []byte("\n")))
}

func checkStatus(ts *testscript.TestScript, _ bool, args []string) {
	got := "exit status 0"
	if err := ts.Exec(args[1], args[2:]...); err != nil {
		got = err.Error()
	}
	if got != "exit status "+args[0] {
		ts.Fatalf("got %s, want %s", got, args[0])
	}
}

func expandFiles(ts *testscript.TestScript, _ bool, args []string) {
	for _, name := range args {
		text := strings.NewReplacer("$FOREIGN", ts.Getenv("FOREIGN"), "$WORK", ts.Getenv("WORK")).Replace(ts.ReadFile(name))
		ts.Check(os.WriteFile(ts.MkAbs(name), []byte(text), 0o644))
	}
}

func putFile(ts *testscript.TestScript, _ bool, args []string) {
	text, err := strconv.Unquote(`"` + strings.ReplaceAll(args[1], `"`, `\"`) + `"`)
	ts.Check(err)
	ts.Check(os.MkdirAll(filepath.Dir(ts.MkAbs(args[0])), 0o755))
	ts.Check(os.WriteFile(ts.MkAbs(args[0]), []byte(text), 0o644))
}
