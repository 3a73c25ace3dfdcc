package model

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"strconv"
	"time"
)

const (
	manyRetries = 5
	fewRetries  = 2
	// maxWait is the longest pause that a provider is granted.
	maxWait = 2 * time.Minute
)

// firstBackoff doubles with each retry.
var firstBackoff = 500 * time.Millisecond

// pause waits before the retry with the given number, or says why there is none.
func (c *Chat) pause(ctx context.Context, f *failure, retry int) error {
	if retry > f.retries {
		return f
	}
	if f.wait > maxWait {
		f.advice = fmt.Sprintf("it asks for a pause of %s, so try again then", f.wait.Round(time.Second))
		return f
	}
	wait := f.wait
	if wait <= 0 {
		wait = firstBackoff << (retry - 1)
		wait -= rand.N(wait / 4) // agents that failed together must not retry together
	}
	if f.isEarly {
		c.postponed = f.cause + "; trying again got through."
	} else {
		c.onNotice(fmt.Sprintf("%s; trying again in %.1f s (%d of %d).", f.cause, wait.Seconds(), retry, f.retries))
	}
	select {
	case <-time.After(wait):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// retryAfter returns the pause that a response asks for, or 0.
func retryAfter(header http.Header) time.Duration {
	if ms, err := strconv.ParseFloat(header.Get("Retry-After-Ms"), 64); err == nil {
		return seconds(ms / 1000)
	}
	if s, err := strconv.ParseFloat(header.Get("Retry-After"), 64); err == nil {
		return seconds(s)
	}
	if date, err := http.ParseTime(header.Get("Retry-After")); err == nil {
		return time.Until(date)
	}
	return 0
}

// seconds converts a number from outside, which may be too large for a duration.
func seconds(s float64) time.Duration {
	const year = 365 * 24 * 60 * 60
	return time.Duration(min(s, year) * float64(time.Second))
}
