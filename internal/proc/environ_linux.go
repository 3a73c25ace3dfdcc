package proc

import (
	"os"
	"strconv"
	"strings"
)

// HideKeys blanks the model keys in the environment that this process was
// started with, which any of the user's commands could read in /proc. Go keeps
// a copy of its own, so [os.Getenv] still has them.
func HideKeys() {
	if len(EnvWithoutKeys()) == len(os.Environ()) {
		return
	}
	const envStartField = 47 // of /proc/PID/stat, counted from the state
	block, _ := os.ReadFile("/proc/self/environ")
	fields := strings.Fields(statFields("self"))
	memory, err := os.OpenFile("/proc/self/mem", os.O_WRONLY, 0)
	if err != nil {
		return
	}
	defer memory.Close()
	if len(fields) <= envStartField {
		return
	}
	address, _ := strconv.ParseInt(fields[envStartField], 10, 64)
	for entry := range strings.SplitSeq(string(block), "\x00") {
		if isKey(entry) {
			_, _ = memory.WriteAt(make([]byte, len(entry)), address)
		}
		address += int64(len(entry)) + 1
	}
}
