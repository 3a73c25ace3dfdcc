package proc

import (
	"bytes"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// leaders holds the processes that exec.Cmd will wait for. Every other child in
// a session of its own is an orphan, which this process must collect.
var leaders = struct {
	sync.Mutex
	pids map[int]bool
}{pids: map[int]bool{}}

// becomeReaper makes orphans children of this process rather than of init, so
// that a descendant can still be found after its parent has gone.
var becomeReaper = sync.OnceFunc(func() {
	_ = unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) // without it, only orphans are lost
	ended := make(chan os.Signal, 1)
	signal.Notify(ended, unix.SIGCHLD)
	go func() {
		for range ended {
			time.Sleep(2 * time.Second) // most children are waited for by their owners
			descendants()
		}
	}()
})

// adopt passes the mark on as the limit on file locks, which Linux has not
// enforced since 2.4. A daemon may drop its parent, its session and its
// environment, but keeps that.
func (t *Tree) adopt(start func() (int, error)) error {
	becomeReaper()
	leaders.Lock()
	defer leaders.Unlock()
	var own unix.Rlimit
	if unix.Getrlimit(unix.RLIMIT_LOCKS, &own) == nil && unix.Setrlimit(unix.RLIMIT_LOCKS, &unix.Rlimit{Cur: t.mark, Max: own.Max}) == nil {
		defer func() { _ = unix.Setrlimit(unix.RLIMIT_LOCKS, &own) }()
	}
	pid, err := start()
	if err == nil {
		leaders.pids[pid] = true
	}
	return err
}

// Waited says that the tree's first process has been waited for.
func (t *Tree) Waited() {
	leaders.Lock()
	defer leaders.Unlock()
	delete(leaders.pids, t.leader)
}

type process struct{ pid, parent, session int }

// descendants lists the living processes below this one, parents first, and
// collects the orphans that have ended.
func descendants() []process {
	leaders.Lock()
	defer leaders.Unlock()
	self := os.Getpid()
	ownSession, _ := unix.Getsid(0)
	children := map[int][]process{}
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		p, ended, ok := readProcess(entry.Name())
		switch {
		case ok && !ended:
			children[p.parent] = append(children[p.parent], p)
		case ok && p.parent == self && p.session != ownSession && !leaders.pids[p.pid]:
			_, _ = unix.Wait4(p.pid, nil, unix.WNOHANG, nil)
		}
	}
	all := children[self]
	for i := 0; i < len(all); i++ {
		all = append(all, children[all[i].pid]...)
		delete(children, all[i].pid)
	}
	return all
}

func readProcess(name string) (p process, ended, ok bool) {
	pid, err := strconv.Atoi(name)
	if err != nil {
		return p, false, false
	}
	var state string
	var group int
	_, err = fmt.Sscan(statFields(name), &state, &p.parent, &group, &p.session)
	p.pid = pid
	return p, state == "Z", err == nil
}

// statFields returns /proc/PID/stat from the state on. The command's name comes
// before that, and may itself hold spaces and parentheses.
func statFields(pid string) string {
	stat, _ := os.ReadFile("/proc/" + pid + "/stat")
	return string(stat[bytes.LastIndexByte(stat, ')')+1:])
}

// members finds a tree's processes by any of: its session, its mark, or a
// parent that is a member.
func (t *Tree) members() (pids []int) {
	isMember := map[int]bool{}
	for _, p := range descendants() {
		if p.session == t.leader || isMember[p.parent] || t.marks(p.pid) {
			pids, isMember[p.pid] = append(pids, p.pid), true
		}
	}
	return pids
}

func (t *Tree) marks(pid int) bool {
	var limit unix.Rlimit
	return unix.Prlimit(pid, unix.RLIMIT_LOCKS, nil, &limit) == nil && limit.Cur == t.mark
}

func (t *Tree) signal(how severity) bool { return send(t.members(), how) }

var signals = [...]unix.Signal{onlyLook: 0, gently: unix.SIGTERM, byForce: unix.SIGKILL}

func send(pids []int, how severity) bool {
	for _, pid := range pids {
		_ = unix.Kill(pid, signals[how])
	}
	return len(pids) > 0
}

// StopStrays ends every descendant of this process, whichever tree it has left.
func StopStrays() {
	stop(func(how severity) bool {
		var pids []int
		for _, p := range descendants() {
			pids = append(pids, p.pid)
		}
		return send(pids, how)
	})
}

// ReadsTerminal reports whether a process of the tree is blocked in a read of a
// terminal, and whether one polls or cannot be looked at, as under sudo.
func (t *Tree) ReadsTerminal() (reads, mayPoll bool) {
	var threads []string
	for _, pid := range t.members() {
		found, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*", pid))
		threads = append(threads, found...)
	}
	for _, thread := range threads {
		call, err := os.ReadFile(thread + "/syscall")
		waitsIn, _ := os.ReadFile(thread + "/wchan")
		mayPoll = mayPoll || err != nil || bytes.Contains(waitsIn, []byte("poll")) || bytes.Contains(waitsIn, []byte("select")) ||
			string(waitsIn) == "0" && !bytes.HasPrefix(call, []byte("running"))
		var number, descriptor int
		if _, err := fmt.Sscanf(string(call), "%d %v", &number, &descriptor); err == nil && number == unix.SYS_READ {
			file, _ := os.Readlink(fmt.Sprintf("%s/fd/%d", thread, descriptor))
			reads = reads || strings.HasPrefix(file, "/dev/pts/") || file == "/dev/tty" || file == "/dev/console"
		}
	}
	return reads, mayPoll
}
