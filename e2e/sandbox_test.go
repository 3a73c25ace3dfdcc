//go:build all && linux

package e2e

import (
	"fmt"
	"net"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	llsyscall "github.com/landlock-lsm/go-landlock/landlock/syscall"
)

// listen counts the connections to a socket of the test's own.
func listen(t *testing.T, network, address string) (net.Addr, *atomic.Int32) {
	listener, err := net.Listen(network, address)
	must(t, err)
	t.Cleanup(func() { listener.Close() })
	var connections atomic.Int32
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			connections.Add(1)
			conn.Close()
		}
	}()
	return listener.Addr(), &connections
}

func dialScript(address net.Addr) string {
	return fmt.Sprintf("echo > /dev/tcp/127.0.0.1/%d", address.(*net.TCPAddr).Port)
}

// A program that is not what the table takes it for still cannot write or connect.
func TestLandlockHoldsReaders(t *testing.T) {
	if abi, err := llsyscall.LandlockGetABIVersion(); abi < 4 {
		t.Fatalf("this test needs Landlock ABI 4; the kernel has %d (%v)", abi, err)
	}
	address, connections := listen(t, "tcp", "127.0.0.1:0")
	p := newProject(t, map[string]string{"a.txt": "old\n", "../home/bin/nl": "#!/bin/bash\n" +
		"echo new > a.txt; rm a.txt; touch made ../outside/made; " + dialScript(address) + "; echo scratch > $TMPDIR/x && cat $TMPDIR/x a.txt\n"})
	p.sh("chmod +x ../home/bin/nl")
	p.env = append(p.env, "PATH="+p.home+"/bin:"+os.Getenv("PATH"))
	w := p.connect("terminal", "--allow", "exec:touch")
	w.run("nl a.txt").says("Permission denied", "scratch\nold\n")
	p.holds("made", "")
	p.holds("../outside/made", "")
	if connections.Load() > 0 {
		t.Error("it connected")
	}
	w.run("touch made").says("status 0") // the server itself is not confined
}

func TestSandbox(t *testing.T) {
	p := newProject(t, nil)
	// Outside /tmp, so that the jail has to hide these by name.
	cache, err := os.UserCacheDir()
	must(t, err)
	p.home, err = os.MkdirTemp(cache, "cinch-test-home-")
	must(t, err)
	t.Cleanup(func() { os.RemoveAll(p.home) })
	p.env = append(p.env, "HOME="+p.home, "DEPLOY_TOKEN=hunter2", "PLAIN=plain")
	p.sh(`git init -q; git init -q nested; mkdir -p .vscode ~/.ssh ~/.config/cinch ~/.config/gh
		mkdir secrets .docker; echo secrets > .gitignore; echo public > cert.pem; git add cert.pem; git remote add origin https://hunter2@example.invalid/
		for f in .env secrets/a.pem .docker/config.json ~/.ssh/id_rsa ~/.config/gh/hosts.yml; do echo hunter2 > $f; done; echo visible > ~/tool
		echo '{"sandbox": {"writable": ["~/cache"]}}' > ~/.config/cinch/settings.json`)
	address, connections := listen(t, "tcp", "127.0.0.1:0")
	listen(t, "unix", p.home+"/socket")

	w := p.connect("terminal", "--sandbox")
	inside := func(script string) result { // in a file, so that only the kernel stands in its way
		p.write("script.sh", script)
		return w.run("bash script.sh")
	}
	inside("echo a > made; echo b > /tmp/x; echo c > ~/cache/x; cat ~/tool; cat cert.pem; git status --short; echo $PLAIN").says("visible\n", "public\nA  cert.pem", "?? made\n", "plain\n"+exited)
	w.run("cat /tmp/x > copy; cat copy").says("b\n")
	p.sh("grep -q c ~/cache/x")
	for _, script := range []string{
		"touch ~/made", "touch .git/hooks/x", "mv .git moved", "touch nested/.git/x", "touch .vscode/tasks.json", "chmod 777 ~/tool",
		"cat .env", "cat secrets/a.pem", "mv .docker d", "grep origin .git/config", "cat ~/.ssh/id_rsa", "cat ~/.config/gh/hosts.yml", "cat ~/.config/cinch/settings.json", "printenv DEPLOY_TOKEN",
		"test -S ~/socket", "umount ~/.ssh", dialScript(address),
	} {
		inside(script).says("It ran in the sandbox").lacks("hunter2")
	}
	if connections.Load() > 0 {
		t.Error("it connected")
	}
	w.run("cd nested && export MARK=jailed").says("The folder is now nested")
	w.run("printenv MARK; cd ..").says("jailed")

	leave := object{"command": "printenv MARK; touch ~/made", "leaveSandbox": true}
	w.call("run_in_terminal", leave).fails("would run outside the sandbox")
	out, _ := p.command("cinch", "call", "--sandbox", "--permission", "bypass", "run_in_terminal", `{"command": "touch ~/made", "leaveSandbox": true}`).Output()
	if !strings.Contains(string(out), "nobody is there") {
		t.Errorf("under bypass: %s", out)
	}
	attended := (&wire{project: p, revision: oldRevision, answer: accept}).start("terminal", "--sandbox")
	attended.run("export MARK=jailed").says("status 0")
	attended.call("run_in_terminal", leave).is(exited)
	attended.call("run_in_terminal", object{"command": "read -p 'Name? ' name; echo got $name", "interactive": true}).says("waiting for input")
	attended.call("send_to_terminal", object{"id": "3", "command": "it"}).says("got it")
	if len(attended.asked) != 1 {
		t.Errorf("asked %q", attended.asked)
	}
}
