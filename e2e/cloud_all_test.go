//go:build all && linux

package e2e

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// This runs every step, under the default settings. Only sudo is a stand-in.
func TestCloudInstallsAndSandboxes(t *testing.T) {
	address, connections := listen(t, "tcp", "127.0.0.1:0")
	c := newCloudRig(t,
		runs(`echo new > app.txt; echo A=1 > ../env; echo x > .github/left; `+dialScript(address)),
		calls("fetch_webpage", object{"urls": []string{"http://" + address.String()}}, "Read-only file system"),
		completesWith("done"))
	c.installs = true
	delete(c.vars, "CINCH_SANDBOX")
	must(t, os.WriteFile(filepath.Join(c.outside, "sudo"), []byte("#!/bin/sh\n"), 0o755))
	sum := c.sh("mkdir ../links; ln -s '" + bin + "'/* ../links; tar -czf ../cinch.tar.gz -C ../links .; sha256sum ../cinch.tar.gz")
	c.HandleFunc("/cinch.tar.gz", func(w http.ResponseWriter, r *http.Request) { http.ServeFile(w, r, c.path("../cinch.tar.gz")) })

	c.label("failure skipped skipped")
	c.shows(c.output, "CINCH_ARCHIVE_URL: set this repository variable")
	c.vars["CINCH_ARCHIVE_URL"], c.vars["CINCH_ARCHIVE_SHA256"] = c.url+"/cinch.tar.gz", strings.Repeat("0", 64)
	c.label("failure skipped skipped")
	c.shows(c.output, "did NOT match")
	c.vars["CINCH_ARCHIVE_SHA256"] = sum[:64]
	c.label(allJobsPass)
	c.equals("changes", c.pushed(), "M app.txt")
	c.equals("connections", connections.Load(), 0)
	c.take("pulls", 1)
}
