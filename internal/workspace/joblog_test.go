package workspace

import (
	"os"
	"testing"
)

func TestOldLogsArePruned(t *testing.T) {
	t.Setenv("XDG_CACHE_HOME", t.TempDir())
	var names []string
	for range 5 {
		file, err := CreateJobLog()
		if err != nil {
			t.Fatal(err)
		}
		_ = file.Truncate(MaxJobLogBytes)
		file.Close()
		names = append(names, file.Name())
	}
	total := int64(0)
	for _, name := range names {
		if info, err := os.Stat(name); err == nil {
			total += info.Size()
		}
	}
	if total != maxAllLogsBytes {
		t.Errorf("the logs take %d bytes", total)
	}
}
