package harness

// guard does nothing here. The agent still sees its input close.
func guard(int) (dismiss func()) { return func() {} }
