package e2e

import (
	"os"
	"strings"
	"testing"
)

func TestLanguageServersEndWithUs(t *testing.T) {
	p := newProject(t, map[string]string{"a.fk": ""}).useFake("pull", nil)
	for _, isKilled := range []bool{false, true} {
		w := p.connectLSP()
		if w.errors("a.fk").is(noErrors); isKilled {
			must(t, w.cmd.Process.Kill())
			_ = w.cmd.Wait()
		}
		w.close()
		eventually(t, "the language server has ended", func() bool {
			stat, err := os.ReadFile("/proc/" + strings.Fields(p.started("."))[0] + "/stat")
			return err != nil || strings.Contains(string(stat), ") Z ")
		})
	}
}
