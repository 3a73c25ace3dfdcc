//go:build !linux

package sandbox

import (
	"errors"
	"os/exec"
)

// A Reader starts commands that can only read. Here nothing enforces that.
type Reader struct{}

// NewReader returns a Reader.
func NewReader(string) (*Reader, error) { return &Reader{}, nil }

// Start starts the command unconfined.
func (*Reader) Start(cmd *exec.Cmd) error { return cmd.Start() }

// DescribeReadOnly says what is enforced for read-only commands.
func DescribeReadOnly() string { return "not confined, since Landlock exists only on Linux" }

// CanJail says why no jail can be built.
func CanJail() error { return errors.New("the sandbox exists only on Linux") }

// DescribeJail says what --sandbox enforces.
func DescribeJail() string { return "not enforced, so commands ask: " + CanJail().Error() }

// Wrap must not be called where CanJail fails.
func (Jail) Wrap(string, []string) []string { panic(CanJail()) }
