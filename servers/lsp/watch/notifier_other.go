//go:build !linux

package watch

// Only inotify is known to queue an event before the write returns, so elsewhere
// everything is polled.
type notifier struct{}

func newNotifier() *notifier { return nil }

func (*notifier) add(string) int               { return 0 }
func (*notifier) remove(int)                   {}
func (*notifier) drain(func(int, string)) bool { return true }
func (*notifier) close()                       {}
