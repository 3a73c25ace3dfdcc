package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
	"unicode/utf16"

	"github.com/sourcegraph/jsonrpc2"
)

// fakeArgument makes the test binary a language server for *.fk. The next
// argument is its manner: pull, versioned, unversioned, project or unusable.
//
// The word after "bad" is an error, and that after "odd" a warning. "import X"
// is an error if X.fk is missing or has "private". "def X" defines X, and a line
// that starts with # is a comment. It waits while there is a file "hold", and
// crashes on finding a file "crash", which it removes.
const fakeArgument = "fake-language-server"

func init() {
	if len(os.Args) != 3 || os.Args[1] != fakeArgument {
		return
	}
	f := &fakeServer{manner: os.Args[2], open: map[string]string{}}
	if f.manner == "unusable" {
		fmt.Fprintln(os.Stderr, "no toolchain")
		os.Exit(1)
	}
	_ = os.WriteFile("started", fmt.Appendln(nil, os.Getpid(), os.Environ()), 0o644)
	stream := struct {
		io.Reader
		io.WriteCloser
	}{os.Stdin, os.Stdout}
	jsonrpc2.NewConn(context.Background(), jsonrpc2.NewBufferedStream(stream, jsonrpc2.VSCodeObjectCodec{}), jsonrpc2.HandlerWithError(f.handle))
	time.Sleep(5 * time.Minute) // the end of its input does not end it
	os.Exit(0)
}

type fakeServer struct {
	manner string
	open   map[string]string
	conn   *jsonrpc2.Conn
	// checked is closed when the last check of the project has been published.
	checked chan struct{}
}

func (f *fakeServer) handle(_ context.Context, conn *jsonrpc2.Conn, request *jsonrpc2.Request) (any, error) {
	var params struct {
		TextDocument struct {
			URI, Text string
			Version   int
		}
		ContentChanges []struct{ Text string }
		Position       struct{ Line, Character int }
	}
	_ = json.Unmarshal(*request.Params, &params)
	for _, err := os.Stat("hold"); err == nil; _, err = os.Stat("hold") {
		time.Sleep(5 * time.Millisecond)
	}
	if os.Remove("crash") == nil {
		fmt.Fprintln(os.Stderr, "out of cheese")
		os.Exit(7)
	}
	address, _ := url.Parse(params.TextDocument.URI)
	path := address.Path
	switch method := strings.TrimPrefix(request.Method, "textDocument/"); {
	case method == "initialize":
		f.conn = conn
		return object{"capabilities": object{}}, nil
	case method == "didOpen":
		f.open[path] = params.TextDocument.Text
		f.opened(path, params.TextDocument.Version)
	case method == "didChange":
		f.open[path] = params.ContentChanges[0].Text
	case method == "didClose":
		delete(f.open, path)
		f.publish(path, nil, nil)
	case method == "diagnostic" && f.manner == "pull":
		return object{"kind": "full", "items": f.diagnose(path)}, nil
	case method == "definition" || method == "references":
		return f.usages(path, params.Position.Line, params.Position.Character, method == "definition"), nil
	case !request.Notif:
		return nil, &jsonrpc2.Error{Code: jsonrpc2.CodeMethodNotFound}
	case f.manner == "project":
		f.checkProject()
	}
	return nil, nil
}

func (f *fakeServer) opened(path string, version int) {
	diagnostics := f.diagnose(path)
	switch f.manner {
	case "project":
		f.checkProject()
	case "versioned":
		f.publish(path, version-1, nil)
		time.AfterFunc(10*time.Millisecond, func() { f.publish(path, version, diagnostics) })
	case "unversioned":
		f.publish(path, nil, nil)
		time.AfterFunc(10*time.Millisecond, func() { f.publish(path, nil, diagnostics) })
	}
}

func (f *fakeServer) checkProject() {
	token, found := time.Now().String(), map[string][]object{}
	for _, path := range slices.AppendSeq(fakeFiles(), maps.Keys(f.open)) {
		found[path] = f.diagnose(path)
	}
	_ = f.conn.Notify(context.Background(), "$/progress", object{"token": token, "value": object{"kind": "begin", "title": "checking"}})
	previous, done := f.checked, make(chan struct{})
	f.checked = done
	time.AfterFunc(10*time.Millisecond, func() {
		defer close(done)
		if previous != nil {
			<-previous
		}
		for path, diagnostics := range found {
			f.publish(path, nil, diagnostics)
		}
		_ = f.conn.Notify(context.Background(), "$/progress", object{"token": token, "value": object{"kind": "end"}})
	})
}

func (f *fakeServer) publish(path string, version any, diagnostics []object) {
	_ = f.conn.Notify(context.Background(), "textDocument/publishDiagnostics", object{"uri": fileURI(path), "version": version, "diagnostics": diagnostics})
}

func fileURI(path string) string { return (&url.URL{Scheme: "file", Path: path}).String() }

// fakeFiles includes those of the folder outside the project.
func fakeFiles() []string {
	dir, _ := os.Getwd()
	paths, _ := filepath.Glob(filepath.Join(dir, "../*/*.fk"))
	return paths
}

type fakeWord struct {
	path, text, previous string
	line, start          int
}

func (w fakeWord) location() object {
	start := object{"line": w.line, "character": w.start}
	return object{"uri": fileURI(w.path), "range": object{"start": start, "end": start}}
}

func (f *fakeServer) words(path string) (words []fakeWord) {
	text, isOpen := f.open[path]
	if !isOpen {
		data, _ := os.ReadFile(path)
		text = string(data)
	}
	for n, line := range strings.Split(strings.ReplaceAll(text, "\r\n", "\n"), "\n") {
		word := fakeWord{path: path, line: n}
		for part := range strings.SplitSeq(line, " ") {
			if word.previous, word.text = word.text, part; !strings.HasPrefix(line, "#") {
				words = append(words, word)
			}
			word.start += len(utf16.Encode([]rune(part))) + 1
		}
	}
	return words
}

func (f *fakeServer) diagnose(path string) (diagnostics []object) {
	for _, word := range f.words(path) {
		d := object{"range": word.location()["range"], "message": word.previous + " " + word.text, "severity": 1}
		switch word.previous {
		case "bad":
		case "odd":
			d["severity"] = 2
		case "import":
			imported := fakeWord{path: filepath.Join(filepath.Dir(path), word.text+".fk")}
			text, err := os.ReadFile(imported.path)
			if err == nil && !strings.Contains(string(text), "private") {
				continue
			}
			d["message"], d["relatedInformation"] = fmt.Sprintf("cannot import %q", text), []object{{"location": imported.location()}}
		default:
			continue
		}
		diagnostics = append(diagnostics, d)
	}
	return diagnostics
}

func (f *fakeServer) usages(path string, line, start int, onlyDefinitions bool) (found []object) {
	for _, asked := range f.words(path) {
		if asked.line != line || asked.start != start {
			continue
		}
		for _, other := range fakeFiles() {
			for _, word := range f.words(other) {
				if word.text == asked.text && (!onlyDefinitions || word.previous == "def") {
					found = append(found, word.location())
				}
			}
		}
	}
	return found
}
