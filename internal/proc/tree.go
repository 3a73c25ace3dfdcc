package proc

import (
	"math/rand/v2"
	"os/exec"
	"time"
)

// graceTime is how long processes get between SIGTERM and SIGKILL. It is short,
// since clients kill a server that takes a second to end.
const graceTime = 400 * time.Millisecond

// A Tree is a detached process and all that it starts.
type Tree struct {
	leader int
	// mark is inherited by all its processes, where the platform allows.
	mark uint64
}

// StartTree detaches cmd, and has start start it. The caller must wait for it.
func StartTree(cmd *exec.Cmd, start func(*exec.Cmd) error) (*Tree, error) {
	t := &Tree{mark: 1<<30 + rand.Uint64N(1<<30)}
	if cmd.SysProcAttr == nil {
		Detach(cmd)
	}
	err := t.adopt(func() (int, error) {
		if err := start(cmd); err != nil {
			return 0, err
		}
		t.leader = cmd.Process.Pid
		return t.leader, nil
	})
	return t, err
}

// GroupLives reports whether the tree's own process group still has a living
// member. It is cheap when there is none.
func (t *Tree) GroupLives() bool { return GroupExists(t.leader) && t.signal(onlyLook) }

// Stop ends the tree: gently, and after a short while by force.
func (t *Tree) Stop() { stop(t.signal) }

// stop takes a function that signals the processes, and reports whether there were any.
func stop(signal func(how severity) bool) {
	deadline := time.Now().Add(graceTime)
	for alive := signal(gently); alive && time.Now().Before(deadline); alive = signal(onlyLook) {
		time.Sleep(5 * time.Millisecond)
	}
	// A process can fork while the others are being killed.
	for deadline = time.Now().Add(graceTime); signal(byForce) && time.Now().Before(deadline); {
		time.Sleep(5 * time.Millisecond)
	}
}

type severity int

const (
	onlyLook severity = iota
	gently
	byForce
)
