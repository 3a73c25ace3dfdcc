package memory

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path"
	"path/filepath"

	"cinch/internal/workspace"
	"cinch/internal/xdg"
)

// editByHand has the user edit a copy, so that neither their work nor a
// session's is lost if both change the note. A copy that cannot be saved is kept.
func editByHand(ctx context.Context, s store, p place) error {
	n, err := load(p)
	if unlessGone(err) != nil {
		return cannot("edit", p, err)
	}
	before := cmp.Or(n.snapshot, &workspace.Snapshot{}).Data
	draft, err := newDraft(path.Base(p.name), before)
	if err != nil {
		return fmt.Errorf("cannot make a copy to edit: %w", err)
	}
	failed := runEditor(draft)
	data, err := workspace.ReadFile(draft, maxReadBytes)
	after := string(data)
	if err == nil && after == before {
		_ = os.RemoveAll(filepath.Dir(draft))
		if failed == nil {
			fmt.Printf("%s is unchanged. (An editor with a window must be told to wait, as in EDITOR='code --wait'.)\n", p)
		}
		return failed
	}
	if err = cmp.Or(failed, err); err == nil {
		_, err = decode(p, &workspace.Snapshot{Data: after})
	}
	if err == nil {
		err = s.commit(ctx, write{changes: []change{{note: n, data: &after}}})
	}
	if err != nil {
		return fmt.Errorf("%s is not saved, and your version is in %s\n%w", p, draft, err)
	}
	_ = os.RemoveAll(filepath.Dir(draft))
	fmt.Printf("Saved %s.\n", p)
	return nil
}

func newDraft(name, data string) (string, error) {
	drafts := filepath.Join(xdg.Notes(), "drafts")
	if err := os.MkdirAll(drafts, 0o700); err != nil {
		return "", err
	}
	dir, err := os.MkdirTemp(drafts, "")
	if err != nil {
		return "", err
	}
	draft := filepath.Join(dir, name)
	return draft, os.WriteFile(draft, []byte(data), 0o600)
}

func runEditor(file string) error {
	editor := cmp.Or(os.Getenv("VISUAL"), os.Getenv("EDITOR"), defaultEditor)
	cmd := editorCommand(editor, file)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	if err := cmd.Run(); err != nil {
		return fmt.Errorf("the editor (%s) failed: %w", editor, err)
	}
	return nil
}
