package sandbox

import (
	"fmt"
	"os/exec"
	"runtime"
	"strings"

	"github.com/landlock-lsm/go-landlock/landlock"
	llsyscall "github.com/landlock-lsm/go-landlock/landlock/syscall"
	"golang.org/x/sys/unix"
)

// A Reader starts commands that can write nothing but one temporary folder,
// and cannot use the network. Without Landlock it starts them unconfined.
type Reader struct {
	ruleset  int // -1 without Landlock
	flags    uint32
	commands chan *exec.Cmd
	started  chan error
}

// NewReader prepares the rules. They last as long as the process.
func NewReader(temp string) (*Reader, error) {
	ruleset, flags, err := landlock.V11.BestEffort().NewRulesetFD(
		landlock.RODirs("/"), landlock.RWDirs(temp), landlock.RWFiles("/dev/null").WithIoctlDev())
	r := &Reader{ruleset, flags, make(chan *exec.Cmd), make(chan error)}
	if err == nil && ruleset >= 0 {
		go r.startNext()
	}
	return r, err
}

// Start starts a command, confined.
func (r *Reader) Start(cmd *exec.Cmd) error {
	if r.ruleset < 0 {
		return cmd.Start()
	}
	r.commands <- cmd
	return <-r.started
}

// startNext confines its thread ahead of time, and forks one command from it.
// The thread stays locked, so it ends with the goroutine: it runs nothing else,
// and is not left for the command to trace.
func (r *Reader) startNext() {
	if runtime.LockOSThread(); unix.Gettid() == unix.Getpid() {
		go r.startNext()
		select {} // the main thread cannot end, so it is set aside unconfined
	}
	err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
	if err == nil {
		err = llsyscall.LandlockRestrictSelf(r.ruleset, r.flags)
	}
	if cmd := <-r.commands; err == nil {
		err = cmd.Start()
	}
	r.started <- err
	go r.startNext()
}

// landlockFeatures gives the ABI version that first blocks each thing.
var landlockFeatures = []struct {
	abi  int
	name string
}{{1, "writing files"}, {3, "truncating"}, {4, "TCP"}, {9, "Unix sockets"}, {10, "UDP"}}

// DescribeReadOnly says what this kernel enforces for read-only commands.
func DescribeReadOnly() string {
	abi, err := llsyscall.LandlockGetABIVersion()
	if err != nil {
		return fmt.Sprintf("not confined, since this kernel offers no Landlock (%v)", err)
	}
	var blocked, open []string
	for _, feature := range landlockFeatures {
		if feature.abi <= abi {
			blocked = append(blocked, feature.name)
		} else {
			open = append(open, feature.name)
		}
	}
	open = append(open, "changing modes and times")
	return fmt.Sprintf("Landlock ABI %d blocks %s; it does not block %s", abi, strings.Join(blocked, ", "), strings.Join(open, ", "))
}
