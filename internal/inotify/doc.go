// Package inotify reads Linux's file events on demand. The kernel queues an event before
// the write returns, so whoever drains the queue has seen every finished write.
package inotify
