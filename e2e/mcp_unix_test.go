//go:build unix

package e2e

import (
	"io"
	"os"
	"syscall"
	"testing"
)

func TestServersDoNotOutliveAKilledHost(t *testing.T) {
	// The server and its child heed neither their input nor SIGTERM. They hold a pipe open while they live.
	p := newProject(t, map[string]string{
		"servers.json": `{"servers": {"stubborn": {"command": "sh", "args": ["-c", "trap '' TERM; exec 3>alive; sleep 60 & sleep 1; echo >&3; wait"]}}}`,
	})
	must(t, syscall.Mkfifo(p.path("alive"), 0o600))
	host := p.command("cinch", "mcp", "list", "--mcp-config", "servers.json")
	must(t, host.Start())
	alive, err := os.Open(p.path("alive"))
	must(t, err)
	defer alive.Close()
	_, err = alive.Read(make([]byte, 1))
	must(t, err)
	must(t, host.Process.Kill())
	_ = host.Wait()
	ended := make(chan struct{})
	go func() {
		_, _ = io.Copy(io.Discard, alive)
		close(ended)
	}()
	eventually(t, "the server has ended", func() bool {
		select {
		case <-ended:
			return true
		default:
			return false
		}
	})
}
