package lsp

import "time"

// maxReminders bounds the rounds that wait for a server: a host asks again for as long as it gets an answer.
const maxReminders = 6

// A delay is a time in which a server has not caught up with the changes.
type delay struct {
	since time.Time
	// reminders counts those since the change that brought this generation.
	reminders, generation int
}

// follow lets a new change be waited for anew.
func (d *delay) follow(generation int) {
	if generation != d.generation {
		d.reminders, d.generation = 0, generation
	}
}

// remind says that a server is still at work, in other words each time, and in the end not at all.
func (d *delay) remind(server, what string, now time.Time) []string {
	switch d.reminders++; {
	case d.since.IsZero():
		d.since = now.Add(-newsTimeout)
		return []string{remark("%s is still checking %s. Any errors will follow.", server, what)}
	case d.reminders < maxReminders:
		return []string{remark("%s is still checking, after %.0f s.", server, now.Sub(d.since).Seconds())}
	case d.reminders == maxReminders:
		return []string{remark("%s is still checking %s. No more will follow until the next change; get_errors waits for it.", server, what)}
	}
	return nil
}
