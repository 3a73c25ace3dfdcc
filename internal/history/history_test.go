package history

import (
	"bytes"
	"os"
	"reflect"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"cinch/internal/event"
	"cinch/internal/seeded"
)

func fixture(t testing.TB) []byte {
	data, err := os.ReadFile("../../e2e/testdata/session-1.jsonl")
	t.Setenv("XDG_STATE_HOME", t.TempDir())
	if err != nil || os.MkdirAll(Folder(), 0o700) != nil {
		t.Fatal(err)
	}
	return data
}

func store(t interface{ Fatal(...any) }, id string, data []byte) {
	if err := os.WriteFile(Path(id), data, 0o600); err != nil {
		t.Fatal(err)
	}
}

func TestATornLogKeepsItsWholeLinesAndTheIndexFollowsIt(t *testing.T) {
	log := fixture(t)
	seeded.Check(t, func(t *rapid.T) {
		kept := log[:rapid.IntRange(0, len(log)).Draw(t, "length")]
		tail := rapid.SampledFrom([]string{"", "\x00\x00", "\x00\n", "\x00\n\n{}\n"}).Draw(t, "tail")
		store(t, "a", append(bytes.Clone(kept), tail...))
		at, err := Read(Path("a"), Position{}, func(event.Event) bool { return true })
		if want := (Position{int64(bytes.LastIndexByte(kept, '\n') + 1), bytes.Count(kept, []byte("\n"))}); err != nil || at != want {
			t.Fatalf("read to %v (%v), want %v", at, err, want)
		}
		followed := List()
		os.Remove(indexPath())
		if fresh := List(); !reflect.DeepEqual(followed, fresh) {
			t.Fatalf("the index has %+v, and the log %+v", followed, fresh)
		}
	})
}

func TestDamageBeforeAnEventAndANewerFormatAreErrors(t *testing.T) {
	log := string(fixture(t))
	for want, text := range map[string]string{
		"line 2 of":     strings.Replace(log, `{"seq":2,`, `{"seq":2`, 1),
		"line 3 of":     strings.Replace(log, `{"seq":3,`, `{"seq":4,`, 1),
		"newer release": strings.Replace(log, `"version":1`, `"version":2`, 1),
	} {
		store(t, "a", []byte(text))
		if _, _, err := Replay("a", nil); err == nil || !strings.Contains(err.Error(), want) || List()[0].Status != Damaged {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestPlaceOfIsTheLastMove(t *testing.T) {
	long := `{"seq":28,"type":"notice","text":"` + strings.Repeat(`{\"type\":\"move\"}`, 10_000) + `"}` + "\n"
	store(t, "a", append(fixture(t), long...))
	if place := PlaceOf("a"); place != (event.Place{Workspace: "/nowhere/worktree", Origin: "/nowhere/project"}) {
		t.Errorf("got %+v", place)
	}
}

func TestFind(t *testing.T) {
	log := fixture(t)
	store(t, "2027-abcdef", log)
	store(t, "2027-uvwxyz", log)
	for part, want := range map[string]string{"cdef": "2027-abcdef", "2027-u": "2027-uvwxyz", "2027": "", "f": "", "../sessions/2027-abcdef": "", "": ""} {
		if id, err := Find(part); id != want || (err == nil) != (want != "") {
			t.Errorf("%q gives %q, %v", part, id, err)
		}
	}
}

func FuzzReplay(f *testing.F) {
	f.Add(fixture(f))
	f.Fuzz(func(t *testing.T, log []byte) {
		store(t, "a", log)
		if state, seq, err := Replay("a", nil); err == nil && (seq == 0 || state.Agents[event.MainAgent] == nil) {
			t.Error("a log without its main agent was taken")
		}
		List()
	})
}
