package mcpclient

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/auth"

	"cinch/internal/proc"
)

const signInTimeout = 10 * time.Minute

// A redirect is the loopback address to which a browser brings the result of a sign-in.
type redirect struct {
	url      string
	listener net.Listener
}

func listenForRedirect(port int) (*redirect, error) {
	listener, err := net.Listen("tcp", fmt.Sprintf("127.0.0.1:%d", port))
	if err != nil {
		return nil, fmt.Errorf(`%w; free the port, or change "callbackPort"`, err)
	}
	return &redirect{"http://" + listener.Addr().String() + "/callback", listener}, nil
}

func (r *redirect) close() { r.listener.Close() }

// await calls browse, and returns the first result that carries the state.
func (r *redirect) await(ctx context.Context, state string, browse func()) (*auth.AuthorizationResult, error) {
	results := make(chan url.Values, 1)
	web := &http.Server{ReadHeaderTimeout: 10 * time.Second, Handler: http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		query := request.URL.Query()
		if query.Get("state") != state {
			http.Error(w, "This is not the sign-in that cinch is waiting for.", http.StatusBadRequest)
			return
		}
		fmt.Fprintln(w, "cinch has the answer. You can close this tab.")
		select {
		case results <- query:
		default:
		}
	})}
	go func() { _ = web.Serve(r.listener) }() // until Shutdown
	defer func() {
		ctx, cancel := context.WithTimeout(ctx, farewellTime)
		defer cancel()
		_ = web.Shutdown(ctx) // a browser may keep a spare connection open
	}()
	go browse()
	select {
	case query := <-results:
		if query.Get("code") == "" {
			return nil, fmt.Errorf("access was not granted (%s)", cmp.Or(query.Get("error_description"), query.Get("error")))
		}
		return &auth.AuthorizationResult{Code: query.Get("code"), State: state, Iss: query.Get("iss")}, nil
	case <-time.After(signInTimeout):
		return nil, fmt.Errorf("the browser did not come back within %v", signInTimeout)
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

// openBrowser runs $BROWSER, or else the system's opener.
func openBrowser(address string) {
	openers := map[string]string{"darwin": "open", "windows": "rundll32 url.dll,FileProtocolHandler"}
	words := strings.Fields(cmp.Or(strings.TrimSpace(os.Getenv("BROWSER")), openers[runtime.GOOS], "xdg-open"))
	cmd := exec.Command(words[0], append(words[1:], address)...)
	cmd.Env = proc.EnvWithoutKeys()
	proc.Detach(cmd)
	_ = cmd.Run() // the user has been shown the address too
}
