package config

import (
	"errors"
	"fmt"
	"maps"
	"net/url"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"cinch/internal/workspace"
	"cinch/internal/xdg"
)

// Transport is how messages travel to a server.
type Transport string

// The transports.
const (
	Stdio Transport = "stdio"
	HTTP  Transport = "http" // Streamable HTTP, and SSE if the server knows no better
	SSE   Transport = "sse"
)

// transports maps each dialect's "type" to a transport.
var transports = map[string]Transport{
	"stdio": Stdio, "local": Stdio, "http": HTTP, "streamable-http": HTTP, "streamableHttp": HTTP, "sse": SSE,
}

// A Launch says how to reach a server, with the variables filled in. Any part
// of it may be secret, so messages quote [Server.Target] instead.
type Launch struct {
	Transport Transport
	// Timeout is how long the server may stay silent; 0 leaves that to the client.
	Timeout time.Duration

	Command   string
	Args, Env []string
	// Unset names the variables that the program must not inherit.
	Unset []string
	Dir   string

	URL     string
	Headers map[string]string
	OAuth   OAuth

	// Secrets are the values in it that must not be shown.
	Secrets []string
}

// OwnPath lists the folders of the PATH that the entry declares.
func (l Launch) OwnPath() []string {
	for _, variable := range l.Env {
		if list, isPath := strings.CutPrefix(variable, "PATH="); isPath {
			return filepath.SplitList(list)
		}
	}
	return nil
}

// OAuth names the client, for an authorization server that does not register one itself.
type OAuth struct {
	ClientID     string `json:"clientId,omitempty"`
	ClientSecret string `json:"clientSecret,omitempty"`
	// ClientMetadataURL is the address of a client ID metadata document.
	ClientMetadataURL string `json:"clientMetadataUrl,omitempty"`
	// CallbackPort fixes the port of the loopback redirect.
	CallbackPort int `json:"callbackPort,omitempty"`
	// GrantType is "" for a sign-in by the user, or ClientCredentials.
	GrantType string `json:"grantType,omitempty"`
}

// ClientCredentials is the OAuth grant by which a client signs in as itself.
const ClientCredentials = "client_credentials"

// A Definition is the part of an entry that decides what runs or is contacted,
// as it is written. It is what trust is given to.
type Definition struct {
	Type    string            `json:"type,omitempty"`
	Command string            `json:"command,omitempty"`
	Args    []string          `json:"args,omitempty"`
	Env     map[string]any    `json:"env,omitempty"`
	EnvFile string            `json:"envFile,omitempty"`
	Cwd     string            `json:"cwd,omitempty"`
	URL     string            `json:"url,omitempty"`
	Headers map[string]string `json:"headers,omitempty"`
	OAuth   OAuth             `json:"oauth,omitzero"`
	// Timeout is in milliseconds.
	Timeout int `json:"timeout,omitempty"`
	// Sandboxed is VS Code's, and is read only to be refused.
	Sandboxed bool `json:"sandboxEnabled,omitempty"`
	// Inputs are those of its file that it uses.
	Inputs []Input `json:"inputs,omitempty"`
}

func (d Definition) startsSomething() bool { return d.Command != "" || d.URL != "" }

func (d Definition) withArgs(more []string) Definition {
	d.Args = slices.Concat(d.Args, more)
	return d
}

// target names the program or the host. Arguments, paths and queries often hold keys.
func (d Definition) target() string {
	if address, err := url.Parse(d.URL); err == nil && address.Host != "" {
		return address.Scheme + "://" + address.Host
	}
	return d.Command
}

func (d Definition) transport() (Transport, error) {
	transport, known := transports[d.Type]
	switch {
	case d.Type == "" && d.URL != "":
		transport = HTTP
	case d.Type == "":
		transport = Stdio
	case !known:
		return "", fmt.Errorf(`its "type" is %q, and must be stdio, http or sse`, d.Type)
	}
	switch {
	case d.Command != "" && d.URL != "":
		return transport, errors.New(`it has both a "command" and a "url"; remove one`)
	case transport == Stdio && d.Command == "":
		return transport, errors.New(`its "type" is stdio, which needs a "command"; for a "url", use http`)
	case transport != Stdio && d.URL == "":
		return transport, fmt.Errorf(`its "type" is %s, which needs a "url"; for a "command", use stdio`, d.Type)
	}
	return transport, nil
}

// Check reports what is wrong with a definition, whatever its variables hold.
func (d Definition) Check() error {
	_, err := d.transport()
	switch grant := d.OAuth.GrantType; {
	case d.Sandboxed:
		return errors.New(`cinch cannot confine a server; remove "sandboxEnabled" to run it unconfined`)
	case d.URL != "" && !strings.Contains(d.URL, "${") && !isAddress(d.URL):
		return errBadURL
	case d.Timeout < 0:
		return errors.New(`its "timeout" must be a positive number of milliseconds`)
	case grant != "" && (grant != ClientCredentials || d.OAuth.ClientID == "" || d.OAuth.ClientSecret == ""):
		return errors.New(`its "grantType" must be left out, or be client_credentials with a "clientId" and a "clientSecret"`)
	}
	return err
}

var errBadURL = errors.New(`its "url" must look like https://HOST/PATH, http://HOST/PATH or unix:///SOCKET#/PATH`)

func isAddress(text string) bool {
	address, err := url.Parse(strings.TrimSpace(text))
	return err == nil && (address.Scheme == "unix" || (address.Scheme == "http" || address.Scheme == "https") && address.Host != "")
}

// launch fills in the variables. It leaves each input without a value as it is written.
func (d Definition) launch(ws workspace.Workspace, inputs map[string]string) (Launch, error) {
	x := &expander{workspaceDir: ws.Dir, inputs: inputs, err: d.Check()}
	for _, input := range d.Inputs {
		if input.err != nil {
			x.fail(fmt.Errorf("the input %q is wrong: %w", input.ID, input.err))
		}
		if input.Password {
			x.secrets.add(inputs[input.ID], shortestPassword)
		}
	}
	l := Launch{Timeout: time.Duration(d.Timeout) * time.Millisecond}
	if l.Transport, _ = d.transport(); l.Transport == Stdio {
		d.fillProgram(&l, x, ws)
	} else {
		d.fillAddress(&l, x)
	}
	l.Secrets = x.secrets
	return l, x.err
}

func (d Definition) fillProgram(l *Launch, x *expander, ws workspace.Workspace) {
	l.Command, l.Dir = xdg.ExpandHome(x.expand(d.Command)), ws.Locate(ws.Dir, x.expand(d.Cwd)).Real
	flag := ""
	for _, arg := range d.Args {
		arg = xdg.ExpandHome(x.expand(arg))
		if i := strings.IndexAny(arg, "=:"); i >= 0 {
			x.secrets.note(arg[:i], strings.TrimSpace(arg[i+1:]))
		}
		x.secrets.note(flag, arg)
		if l.Args, flag = append(l.Args, arg), ""; strings.HasPrefix(arg, "-") {
			flag = arg
		}
	}
	env := map[string]string{}
	if path := x.expand(d.EnvFile); path != "" && !awaitsInput(path) {
		x.fail(readEnvFile(ws.Locate(ws.Dir, path).Real, env))
	}
	for _, name := range slices.Sorted(maps.Keys(d.Env)) {
		switch value := d.Env[name].(type) {
		case nil:
			delete(env, name)
			l.Unset = append(l.Unset, name)
		case []any, map[string]any:
			x.fail(fmt.Errorf(`%s in its "env" must be a string, a number or null`, name))
		default:
			env[name] = x.expand(fmt.Sprint(value))
		}
	}
	for _, name := range slices.Sorted(maps.Keys(env)) {
		x.secrets.note(name, env[name])
		l.Env = append(l.Env, name+"="+env[name])
	}
}

func (d Definition) fillAddress(l *Launch, x *expander) {
	l.URL, l.Headers, l.OAuth = strings.TrimSpace(x.expand(d.URL)), map[string]string{}, d.OAuth
	l.OAuth.ClientID, l.OAuth.ClientSecret = x.expand(d.OAuth.ClientID), x.expand(d.OAuth.ClientSecret)
	x.secrets.add(l.OAuth.ClientSecret, shortestPassword)
	x.secrets.note("", l.URL)
	if !awaitsInput(l.URL) && !isAddress(l.URL) {
		x.fail(errBadURL)
	}
	for _, name := range slices.Sorted(maps.Keys(d.Headers)) {
		value := strings.TrimSpace(x.expand(d.Headers[name]))
		if strings.ContainsAny(name, " :") || strings.ContainsAny(name+value, "\r\n\x00") {
			x.fail(fmt.Errorf("its header %q has a character that HTTP forbids there; remove it", name))
		}
		x.secrets.note(name, value[strings.LastIndexByte(value, ' ')+1:]) // past a scheme, such as Bearer
		l.Headers[name] = value
	}
}

// Find returns the program that would run. A PATH that the entry declares is searched first.
func (l Launch) Find() (string, error) {
	var candidates []string
	for _, dir := range l.OwnPath() {
		if filepath.IsAbs(dir) && filepath.Base(l.Command) == l.Command {
			candidates = append(candidates, filepath.Join(dir, l.Command))
		}
	}
	if filepath.Base(l.Command) == l.Command || filepath.IsAbs(l.Command) {
		candidates = append(candidates, l.Command)
	} else {
		candidates = append(candidates, filepath.Join(l.Dir, l.Command))
	}
	for _, candidate := range candidates {
		if path, err := exec.LookPath(candidate); err == nil {
			return path, nil
		}
	}
	return "", fmt.Errorf(`its program %q was not found or cannot be run; install it, or correct "command"`, l.Command)
}
