package mcpclient

// guard does nothing here: a server must exit when its input closes.
func guard(int) (dismiss func()) { return func() {} }
