package window

import (
	"cmp"
	"fmt"
	"strings"

	"cinch/internal/workspace"
)

const (
	leastResultBytes = 600
	remarkBytes      = 250
)

// ResultBytes is the room for each of so many results of one round. Together they
// stay within what a compaction keeps.
func (k *Keeper) ResultBytes(results int) int {
	return max(leastResultBytes, k.free(k.History())*2/5/results)
}

// Clip cuts the end off a result that the model can ask for again in parts.
func Clip(text string, limit int) string {
	if sizeOf(text) <= limit {
		return text
	}
	head, _, _ := ends(text, limit-remarkBytes, 0)
	return fmt.Sprintf("%s\n[%d more bytes were cut, to fit the context window. Ask for less at a time.]", head, len(text)-len(head))
}

// Spill cuts the middle out of a text that cannot be had again, and saves all of it.
func Spill(text string, limit int) string {
	if sizeOf(text) <= limit {
		return text
	}
	head, tail, _ := ends(text, limit-remarkBytes, 2)
	file, err := workspace.CreateJobLog()
	if err == nil {
		_, err = file.WriteString(text)
		err = cmp.Or(err, file.Close())
	}
	where := fmt.Sprintf("They could not be saved: %v.", workspace.Cause(err))
	if err == nil {
		where = fmt.Sprintf("read_file can read all, from line %d on, at %s", strings.Count(head, "\n")+1, file.Name())
	}
	return fmt.Sprintf("%s\n[%d bytes are left out here. %s]\n%s", head, len(text)-len(head)-len(tail), where, tail)
}
