package proc

// Guard does nothing here: a program must notice that its input has closed.
func Guard(int) (dismiss func()) { return func() {} }
