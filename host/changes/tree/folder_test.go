package tree

import (
	"bytes"
	"testing"
)

func FuzzDecodeFolder(f *testing.F) {
	f.Add((&folder{key: 1, head: "abc", entries: []entry{{name: "a", State: State{Kind: File, Size: 3}, young: true, loan: "def"}, {name: "b"}}}).encode())
	f.Fuzz(func(t *testing.T, data []byte) {
		first, err := decodeFolder(data)
		if err != nil {
			return
		}
		second, err := decodeFolder(first.encode())
		if err != nil || len(first.encode()) != len(data) || !bytes.Equal(first.encode(), second.encode()) {
			t.Fatalf("%q does not survive encoding: %v", data, err)
		}
	})
}
