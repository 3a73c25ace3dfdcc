// Package sandbox has the kernel confine commands, in two ways. Landlock holds
// a read-only command to reading. Bubblewrap builds the jail of --sandbox.
// Both exist only on Linux.
package sandbox

import (
	"slices"
	"strings"
)

// A Jail is what a command may touch under --sandbox. All paths are real.
type Jail struct {
	// Roots and Writable can be written.
	Roots, Writable []string
	// Temp is the folder that stands at /tmp inside.
	Temp string
	// Masked lists files that must not be readable, and Emptied those that must
	// read as empty. Pinned lists folders that must not be renamed.
	Masked, Emptied, Pinned []string
	// Repositories lists the .git entries, and the git data that they lead to.
	Repositories []string
}

// TempInside is where a jail's Temp is found from inside.
const TempInside = "/tmp"

var secretWords = strings.Fields("KEY KEYS APIKEY TOKEN SECRET SECRETS PASSWORD PASSWD PASS PASSPHRASE PGPASSWORD CREDENTIAL CREDENTIALS AUTH PAT COOKIE DSN")

// LooksSecret picks the variables that a jailed command must not be given.
func LooksSecret(name, value string) bool {
	if strings.HasPrefix(name, "GIT_CONFIG_KEY_") {
		return false
	}
	_, address, _ := strings.Cut(value, "://")
	host, _, _ := strings.Cut(address, "/")
	name = strings.ToUpper(name)
	return strings.Contains(host, "@") || strings.HasSuffix(name, "TOKEN") ||
		slices.ContainsFunc(strings.Split(name, "_"), func(word string) bool { return slices.Contains(secretWords, word) })
}
