package workspace

import (
	"io/fs"
	"os"
)

func writable(_ string, info fs.FileInfo) bool { return info.Mode().Perm()&0o222 != 0 }

// copyIdentity always fails: a new file would lose the old one's security
// descriptor, streams and links, so Windows writes in place, under the journal.
func copyIdentity(*os.File, string) error { return errKeepFile }
