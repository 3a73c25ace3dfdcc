//go:build unix

package e2e

import (
	"flag"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
)

var realGH = flag.String("gh", "", "try cinch cloud with the gh at this `path`, not with its stand-in")

// ghHost is the name that gh keeps for a GitHub on the same machine.
const ghHost, fakeGHVariable = "github.localhost", "CINCH_TEST_GH_API"

func init() {
	if api := os.Getenv(fakeGHVariable); api != "" && filepath.Base(os.Args[0]) == "gh" {
		os.Exit(fakeGH(api, os.Args[1:]))
	}
}

// installGH puts a gh on PATH whose every request, like git's, goes to the hub.
func (h *hub) installGH() {
	program, err := os.Executable()
	must(h.T, err)
	if *realGH != "" {
		program = *realGH
		dir, err := os.MkdirTemp("", "gh") // a socket's path must be short
		must(h.T, err)
		listener, err := net.Listen("unix", dir+"/s")
		must(h.T, err)
		server := &httptest.Server{Listener: listener, Config: &http.Server{Handler: h}}
		server.Start()
		h.Cleanup(func() { server.Close(); os.RemoveAll(dir) })
		h.write("../home/.config/gh/config.yml", "http_unix_socket: "+dir+"/s\n")
	}
	must(h.T, os.Symlink(program, filepath.Join(h.outside, "gh")))
	h.env = append(h.env, "PATH="+bin+":"+h.outside+":"+os.Getenv("PATH"), fakeGHVariable+"="+h.url, "GH_HOST="+ghHost, "GH_TOKEN=token",
		"GH_NO_UPDATE_NOTIFIER=1", "GH_TELEMETRY=0", "CLICOLOR_FORCE=1", "GH_FORCE_TTY=80")
	h.sh("git remote add origin http://" + ghHost + "/" + hubRepo + "; git config --global http.proxy " + h.url)
}

// fakeGH knows only the command lines that have been tried on the real one.
func fakeGH(api string, args []string) int {
	const repoFlag = " --repo=" + ghHost + "/" + hubRepo
	var path string
	line, method := strings.Join(args, " "), http.MethodPost
	body, _ := io.ReadAll(os.Stdin)
	switch {
	case os.Getenv("GH_TOKEN") == "":
		return 4
	case line == "repo view --json url,nameWithOwner":
		fmt.Printf(`{"nameWithOwner": %q, "url": "http://%s/%[1]s"}`, hubRepo, ghHost)
		return 0
	case line == "api --hostname "+ghHost+" graphql --input -":
		path = "graphql"
	case line == "api --hostname "+ghHost+" "+args[len(args)-1]:
		method, path = http.MethodGet, args[3]
	case len(args) == 6 && line == "workflow run cinch.yml"+repoFlag+" "+args[4]+" --json":
		path, body = "repos/acme/app/actions/workflows/5/dispatches", fmt.Appendf(nil, `{"ref": %q, "inputs": %s}`, strings.TrimPrefix(args[4], "--ref="), body)
	default:
		fmt.Fprintln(os.Stderr, "unknown command:", line)
		return 1
	}
	request, _ := http.NewRequest(method, api+"/"+path, strings.NewReader(string(body)))
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		panic(err)
	}
	defer response.Body.Close()
	if _, _ = io.Copy(os.Stdout, response.Body); response.StatusCode >= http.StatusBadRequest {
		fmt.Fprintf(os.Stderr, "gh: %s (HTTP %d)\n", http.StatusText(response.StatusCode), response.StatusCode)
		return 1
	}
	return 0
}
