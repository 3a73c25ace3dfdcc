//go:build !linux

package proc

func (*Tree) adopt(start func() (int, error)) error {
	_, err := start()
	return err
}

// Waited says that the tree's first process has been waited for.
func (*Tree) Waited() {}

// signal reaches only the process group here.
func (t *Tree) signal(how severity) bool {
	if how == byForce {
		KillGroup(t.leader)
		return false
	}
	return how == onlyLook && GroupExists(t.leader) || how == gently && TerminateGroup(t.leader)
}

// StopStrays can find nothing that has left its process group here.
func StopStrays() {}

// ReadsTerminal cannot be known here.
func (*Tree) ReadsTerminal() (reads, mayPoll bool) { return false, true }

// HideKeys does nothing here.
func HideKeys() {}
