package watch

import (
	"golang.org/x/sys/unix"

	"cinch/internal/inotify"
)

const events = unix.IN_CREATE | unix.IN_DELETE | unix.IN_MOVE | unix.IN_MODIFY | unix.IN_CLOSE_WRITE |
	unix.IN_MOVE_SELF | unix.IN_ONLYDIR | unix.IN_DONT_FOLLOW

// A notifier watches folders. A nil one watches nothing.
type notifier inotify.Queue

func newNotifier() *notifier { return (*notifier)(inotify.New()) }

// add returns 0 for a folder that cannot be watched.
func (n *notifier) add(dir string) (watch int) {
	if n != nil && inotify.IsLocal(dir) {
		watch, _ = (*inotify.Queue)(n).Add(dir, events)
	}
	return watch
}

func (n *notifier) remove(watch int) { (*inotify.Queue)(n).Remove(watch) }

func (n *notifier) drain(report func(watch int, name string)) (complete bool) {
	return n == nil || (*inotify.Queue)(n).Drain(func(watch int, name []byte) { report(watch, string(name)) })
}

func (n *notifier) close() {
	if n != nil {
		(*inotify.Queue)(n).Close()
	}
}
