//go:build !linux

package tree

// birth is unknown here: on macOS and Windows, a copy may be given that of its original.
func birth(string) (nanoseconds int64, ok bool) { return 0, false }
