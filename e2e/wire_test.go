package e2e

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"time"
)

type object = map[string]any

const (
	oldRevision = "2025-11-25"
	newRevision = "2026-07-28"
)

// A wire is an MCP client on raw JSON. The SDK's client hides faults that
// other clients would meet.
type wire struct {
	*project
	revision string
	// answer and roots, if set, are what the client can be asked for.
	answer func(form object) object
	roots  []string

	cmd      *exec.Cmd
	stdin    io.WriteCloser
	stdout   *bufio.Reader
	lastID   int
	asked    []string
	progress []string
}

func accept(object) object { return object{"action": "accept", "content": object{}} }

func (p *project) connect(server string, flags ...string) *wire {
	return (&wire{project: p, revision: oldRevision}).start(server, flags...)
}

func (w *wire) start(server string, flags ...string) *wire {
	w.Helper()
	w.cmd = w.command("cinch-"+server, flags...)
	w.cmd.Stderr = os.Stderr
	w.stdin, _ = w.cmd.StdinPipe()
	stdout, _ := w.cmd.StdoutPipe()
	w.stdout = bufio.NewReader(stdout)
	must(w.T, w.cmd.Start())
	watchdog := time.AfterFunc(2*time.Minute, func() { _ = w.cmd.Process.Kill() })
	w.Cleanup(func() {
		w.close()
		watchdog.Stop()
	})
	if w.revision < newRevision {
		info := w.request("initialize", object{"protocolVersion": w.revision, "capabilities": w.capabilities(), "clientInfo": object{"name": "test", "version": "0"}})
		if info["protocolVersion"] != w.revision {
			w.Fatalf("asked for %s, got %v", w.revision, info)
		}
		w.send(object{"method": "notifications/initialized"})
	}
	return w
}

func (w *wire) close() {
	if w.stdin.Close(); w.cmd.ProcessState == nil {
		if err := w.cmd.Wait(); err != nil {
			w.Errorf("the server ended with: %v", err)
		}
	}
}

func (w *wire) capabilities() object {
	capabilities := object{}
	if w.answer != nil {
		capabilities["elicitation"] = object{}
	}
	if w.roots != nil {
		capabilities["roots"] = object{"listChanged": true}
	}
	return capabilities
}

func (w *wire) send(message object) {
	message["jsonrpc"] = "2.0"
	must(w.T, json.NewEncoder(w.stdin).Encode(message))
}

func (w *wire) receive(into any) {
	w.Helper()
	line, err := w.stdout.ReadBytes('\n')
	must(w.T, err)
	must(w.T, json.Unmarshal(line, into))
}

// begin sends a request, and returns its id.
func (w *wire) begin(method string, params object) int {
	w.lastID++
	meta := object{"progressToken": w.lastID}
	if w.revision >= newRevision {
		meta["io.modelcontextprotocol/protocolVersion"] = w.revision
		meta["io.modelcontextprotocol/clientCapabilities"] = w.capabilities()
	}
	params["_meta"] = meta
	w.send(object{"id": w.lastID, "method": method, "params": params})
	return w.lastID
}

// reply returns the next response, and serves the server's requests meanwhile.
func (w *wire) reply() object {
	w.Helper()
	for {
		var message object
		w.receive(&message)
		switch method := message["method"]; {
		case method == "notifications/progress":
			w.progress = append(w.progress, message["params"].(object)["message"].(string))
		case method != nil && message["id"] != nil:
			w.send(object{"id": message["id"], "result": w.fulfil(message)})
		case method == nil:
			return message
		}
	}
}

func (w *wire) request(method string, params object) object {
	w.Helper()
	for id := w.begin(method, params); ; {
		if message := w.reply(); message["id"] == float64(id) {
			if message["error"] != nil {
				w.Fatalf("%s: %v", method, message["error"])
			}
			return message["result"].(object)
		}
	}
}

func (w *wire) fulfil(request object) object {
	if request["method"] == "roots/list" {
		roots := []object{}
		for _, dir := range w.roots {
			roots = append(roots, object{"uri": "file://" + dir})
		}
		return object{"roots": roots}
	}
	form := request["params"].(object)
	w.asked = append(w.asked, form["message"].(string))
	return w.answer(form)
}

type result struct {
	w      *wire
	raw    object
	text   string
	failed bool
}

func (w *wire) call(tool string, arguments object) result {
	w.Helper()
	params := object{"name": tool, "arguments": arguments}
	for {
		raw := w.request("tools/call", params)
		if raw["resultType"] != "input_required" {
			return w.result(raw)
		}
		responses := object{}
		for key, request := range raw["inputRequests"].(object) {
			responses[key] = w.fulfil(request.(object))
		}
		params["inputResponses"], params["requestState"] = responses, raw["requestState"]
	}
}

func (w *wire) result(raw object) result {
	return result{w, raw, fmt.Sprint(raw["content"].([]any)[0].(object)["text"]), raw["isError"] == true}
}

func (w *wire) run(command string) result {
	w.Helper()
	return w.call("run_in_terminal", object{"command": command})
}

// says and fails check the outcome, and that the text holds each of the parts.
func (r result) says(parts ...string) result {
	r.w.Helper()
	return r.check(false, parts)
}

func (r result) fails(parts ...string) result {
	r.w.Helper()
	return r.check(true, parts)
}

func (r result) check(failed bool, parts []string) result {
	r.w.Helper()
	for _, part := range append(parts, "") {
		if r.failed != failed || !strings.Contains(r.text, part) {
			r.w.Fatalf("want failed=%t with %q; got failed=%t:\n%.3000s", failed, part, r.failed, r.text)
		}
	}
	return r
}

func (r result) is(text string) {
	r.w.Helper()
	if r.says(); r.text != text {
		r.w.Fatalf("got:\n%s\nwant:\n%s", r.text, text)
	}
}

func (r result) opens(prefix string) result {
	r.w.Helper()
	if r.says(); !strings.HasPrefix(r.text, prefix) {
		r.w.Errorf("the result does not open with %q:\n%s", prefix, r.text)
	}
	return r
}

func (r result) lacks(part string) {
	r.w.Helper()
	if strings.Contains(r.text, part) {
		r.w.Fatalf("%q must not be in:\n%.3000s", part, r.text)
	}
}
