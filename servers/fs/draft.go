package fs

import (
	"cmp"
	"errors"
	"fmt"
	iofs "io/fs"
	"os"

	"cinch/internal/effect"
	"cinch/internal/workspace"
	"cinch/servers/fs/text"
)

// A draft is a file's planned state. Nothing is written until all drafts of a
// call are complete and approved.
type draft struct {
	path workspace.Path
	name string

	loaded bool
	before *workspace.Snapshot // nil if there is no file
	format text.Format
	// old is the text on disk and new what it will be, if hasContent.
	old, new   string
	hasContent bool
	// replaced means that new does not build on old.
	replaced bool
	// deleted and moveTo act on the entry; arrives marks the other end of a move.
	deleted, arrives bool
	moveTo           *draft

	places    int
	tolerated string
	diff      string
	changed   []text.LineRange
}

// load reads the file, if it exists. Binary content is an error only if it is needed.
func (d *draft) load(needText bool) error {
	if d.loaded {
		return nil
	}
	snapshot, err := d.path.Load(text.MaxBytes)
	if errors.Is(err, iofs.ErrNotExist) {
		d.loaded = true
		return nil
	}
	if err != nil {
		return cannot("edit", d.name, err)
	}
	if d.old, d.format, err = text.Decode(snapshot.Data); err != nil && needText {
		return cannot("edit", d.name, err)
	}
	d.loaded, d.before, d.new = true, snapshot, d.old
	return nil
}

// loadEntry takes note of a file or link that is to be moved or deleted whole.
func (d *draft) loadEntry(verb string) error {
	info, err := os.Lstat(d.path.Real)
	if err == nil && info.IsDir() {
		err = errors.New("it is a folder, and a patch acts on files")
	}
	if err != nil {
		return cannot(verb, d.name, err)
	}
	if d.load(false) != nil || d.before == nil { // a link, or too large to show
		d.loaded, d.before = true, &workspace.Snapshot{Info: info}
	}
	return nil
}

func (d *draft) isEmpty() bool {
	return d.new == "" && (d.before == nil || d.hasContent || len(d.before.Data) == len(d.format.Encode("")))
}

// write sets the whole content, in the encoding and line ends that the file has.
func (d *draft) write(content string) {
	d.new, d.hasContent, d.replaced = text.WithLineEndsOf(d.old, d.format.WithoutMark(content)), true, true
}

// edit applies a change to the draft's text.
func (d *draft) edit(change func(string) (text.Outcome, error)) error {
	if err := d.load(true); err != nil {
		return err
	}
	if d.before == nil && !d.hasContent {
		return cannot("edit", d.name, iofs.ErrNotExist)
	}
	outcome, err := change(d.new)
	if err == nil {
		err = text.CheckEncoding(d.new, outcome.Text)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", d.name, err)
	}
	d.new, d.hasContent = outcome.Text, true
	d.places, d.tolerated = d.places+outcome.Places, cmp.Or(outcome.Tolerated, d.tolerated)
	return nil
}

// finish works out the change to commit, and reports whether there is one.
func (d *draft) finish() (change workspace.Change, ok bool) {
	change = workspace.Change{Path: d.path, Before: d.before, Delete: d.deleted}
	oldName, newName := "a/"+d.name, "b/"+d.name
	if data := d.format.Encode(d.new); d.hasContent && (d.before == nil || data != d.before.Data) {
		change.After = &data
	}
	switch {
	case d.deleted:
		d.new, newName = "", os.DevNull
	case d.moveTo != nil:
		change.MoveTo, newName = &d.moveTo.path, "b/"+d.moveTo.name
	case change.After == nil:
		return change, false
	case d.before == nil:
		oldName = os.DevNull
	}
	d.diff, d.changed = text.Diff(workspace.Spell(oldName), workspace.Spell(newName), d.old, d.new)
	return change, true
}

func (d *draft) effect() effect.Effect {
	e := d.path.Effect(effect.Write)
	switch e.Diff = d.diff; {
	case d.deleted:
		e.Change = effect.Delete
	case d.moveTo != nil:
		e.Change = effect.Move
	case d.arrives || d.loaded && d.before == nil:
		e.Change = effect.Create
	default:
		e.Change = effect.Edit
	}
	return e
}
