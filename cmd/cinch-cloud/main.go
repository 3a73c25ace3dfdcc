// Command cinch-cloud runs cinch on GitHub Actions.
package main

import (
	"cinch/clients/cloud"
	"cinch/internal/cli"
)

func main() { cli.Main(cloud.Command()) }
