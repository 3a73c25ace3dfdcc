// Package cinch holds what every binary of the suite shares from the
// repository's root: the version and the default tool set.
package cinch

import _ "embed"

// Version is the version of the whole suite.
const Version = "0.1.0-dev"

// DefaultServers is the mcp.json that user and project files are merged over.
//
//go:embed mcp.json
var DefaultServers []byte
