package event

import "testing"

func TestFirstText(t *testing.T) {
	for arguments, want := range map[string]string{
		`{"n": 1, "a" : "x"}`: "x", `{"urls": ["u", "v"]}`: "u", `{"questions": [{"question": ":why"}]}`: ":why", `{"a": ""}`: "", `{"a": `: "",
	} {
		if got := firstText(arguments); got != want {
			t.Errorf("%s gives %q, want %q", arguments, got, want)
		}
	}
}
