package tree

import (
	"io/fs"
	"time"
)

// A status is what the file system says of an entry without reading it.
type status struct {
	mode              fs.FileMode
	size              int64
	inode, links      uint64
	modified, changed int64
}

// stamp differs after any write, unless the status was young.
func (s status) stamp() uint64 {
	return mix(uint64(s.mode), uint64(s.size), s.inode, uint64(s.modified), uint64(s.changed))
}

// isYoung reports whether a write after now could leave the times as they are.
func (s status) isYoung(now time.Time) bool { return !isBefore(s.changed, now) }

// mix hashes numbers, and never to 0.
func mix(numbers ...uint64) (sum uint64) {
	for _, n := range numbers {
		sum = (sum ^ n) * 0x9e3779b97f4a7c15
		sum = (sum ^ sum>>32) * 0xd6e8feb86659fd93
		sum ^= sum >> 29
	}
	return max(sum, 1)
}
