package effect

import (
	"fmt"

	"cinch/internal/cli"
)

// MaxResultBytes is the most text that one call of any tool gives a model.
const MaxResultBytes = 32_000

// CapResult cuts text to MaxResultBytes, and says so.
func CapResult(text string) string {
	if len(text) <= MaxResultBytes {
		return text
	}
	const roomForRemark = 100
	kept := cli.Prefix(text, MaxResultBytes-roomForRemark)
	return fmt.Sprintf("%s\n[%d more bytes were cut. Ask for less.]", kept, len(text)-len(kept))
}
