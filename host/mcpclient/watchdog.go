package mcpclient

import (
	"context"
	"sync"
	"time"
)

// A watchdog ends a context after a time without a sign of life. The time that
// the user takes to answer does not count. A nil watchdog never ends anything.
type watchdog struct {
	limit time.Duration

	mu    sync.Mutex
	timer *time.Timer
	holds int
}

type watchdogKey struct{}

// watch returns a context that ends with cause, and that carries its watchdog.
func watch(ctx context.Context, limit time.Duration, cause error) (context.Context, *watchdog, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(ctx)
	dog := &watchdog{limit: limit, timer: time.AfterFunc(limit, func() { cancel(cause) })}
	return context.WithValue(ctx, watchdogKey{}, dog), dog, func() {
		dog.hold()
		cancel(nil)
	}
}

func watchdogOf(ctx context.Context) *watchdog {
	dog, _ := ctx.Value(watchdogKey{}).(*watchdog)
	return dog
}

// hold stops the clock. Once every hold is released, it starts afresh.
func (w *watchdog) hold() (release func()) {
	w.add(1)
	return func() { w.add(-1) }
}

// feed starts the clock afresh.
func (w *watchdog) feed() { w.add(0) }

func (w *watchdog) add(holds int) {
	if w == nil {
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.holds += holds; w.holds == 0 {
		w.timer.Reset(w.limit)
	} else {
		w.timer.Stop()
	}
}
