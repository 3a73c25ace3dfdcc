//go:build !linux

package tree

// Only inotify is known to queue an event before the write returns, so elsewhere
// there is no notifier and everything is polled.
type notifier struct{}

func newNotifier() *notifier { return nil }

func (*notifier) add(string, uint64, bool) (int, error) { return 0, errEnough }
func (*notifier) remove(int)                            {}
func (*notifier) drain(func(int)) bool                  { return false }
func (*notifier) close()                                {}
