// Package watch says which files below a folder were created, changed or
// deleted, ignored ones included: generated code and installed packages decide
// what compiles.
//
// The kernel queues an event before the write that causes it returns, and each
// question drains that queue first. Folders that it does not watch are polled.
// So an answer reflects every write that ended before the question.
package watch

import (
	"io/fs"
	"maps"
	"os"
	"slices"
	"sync"
	"time"

	"cinch/internal/workspace"
)

// Ignored folders can be huge, so they are read breadth first: so many of each
// that is found, and so many in all.
const (
	maxIgnoredEach = 500
	maxIgnored     = 10_000
)

// A Tree is the files below one folder. It is safe for concurrent use.
type Tree struct {
	mu       sync.Mutex
	root     *folder
	notifier *notifier
	watched  map[int]*folder
	polled   map[*folder]bool
	ignored  int
	shape    int
	feeds    map[*Feed]bool
}

type folder struct {
	workspace.Entry
	rules workspace.Rules
	// files and folders are keyed by path, and nil until it has been read.
	files   map[string]file
	folders map[string]*folder
	watch   int
	// budget is how many more folders may be read with it, if it is an ignored one.
	budget  *int
	dropped bool
}

type file struct {
	size, modified int64
	// young means that another write might leave the time as it is.
	young bool
	// listed means that it is a regular file that git does not ignore.
	listed bool
}

// New reads the tree below a real folder.
func New(ws workspace.Workspace, dir string) *Tree { return newTree(ws.Folder(dir), newNotifier()) }

func newTree(root workspace.Entry, n *notifier) *Tree {
	t := &Tree{root: &folder{Entry: root}, notifier: n, watched: map[int]*folder{}, polled: map[*folder]bool{}, feeds: map[*Feed]bool{}}
	t.scan(t.root, nil)
	return t
}

// Files lists the regular files that git does not ignore, in order.
func (t *Tree) Files() []string { return t.list(false) }

// AllFiles lists the ignored ones too, as far as they are followed.
func (t *Tree) AllFiles() []string { return t.list(true) }

func (t *Tree) list(all bool) (paths []string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.refresh()
	for queue := []*folder{t.root}; len(queue) > 0; queue = queue[1:] {
		for path, file := range queue[0].files {
			if file.listed || all {
				paths = append(paths, path)
			}
		}
		queue = slices.AppendSeq(queue, maps.Values(queue[0].folders))
	}
	slices.Sort(paths)
	return paths
}

// Close gives back the tree's watches. Any later question is answered by polling.
func (t *Tree) Close() {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, f := range t.watched {
		t.polled[f] = true
	}
	t.notifier.close()
	t.notifier, t.watched = nil, nil
}

func (t *Tree) refresh() {
	// touched holds the names that events gave, or nil where there is no telling.
	touched := map[*folder]map[string]bool{}
	complete := t.notifier.drain(func(watch int, name string) {
		switch f := t.watched[watch]; {
		case f == nil:
		case name == "": // the folder itself has gone or moved
			t.unwatch(f)
			t.polled[f] = true
		case touched[f] == nil:
			touched[f] = map[string]bool{name: true}
		default:
			touched[f][name] = true
		}
	})
	for f := range t.polled {
		touched[f] = nil
	}
	if !complete {
		for _, f := range t.watched {
			touched[f] = nil
		}
	}
	for f, names := range touched {
		t.scan(f, names)
	}
}

// scan reads a folder again, and the new ones below it.
func (t *Tree) scan(top *folder, touched map[string]bool) {
	for queue := t.read(top, touched); len(queue) > 0; queue = queue[1:] {
		f := queue[0]
		if f.Ignored && f.files == nil {
			if *f.budget == 0 || t.ignored == maxIgnored {
				continue
			}
			*f.budget--
			t.ignored++
		}
		queue = append(queue, t.read(f, nil)...)
	}
}

// read brings one folder up to date, and returns the children that must follow.
func (t *Tree) read(f *folder, touched map[string]bool) (next []*folder) {
	if f.dropped {
		return nil
	}
	t.watch(f)
	listing, _ := f.List() // what cannot be listed is as good as gone
	isNew, newRules := f.files == nil, !listing.Rules.Equal(f.rules)
	files, folders := f.files, f.folders
	f.rules, f.files, f.folders = listing.Rules, make(map[string]file, len(files)), map[string]*folder{}
	for _, entry := range listing.Entries {
		if !entry.Type.IsDir() {
			t.readFile(f, entry, files, touched)
			delete(files, entry.Path)
			continue
		}
		child := folders[entry.Path]
		delete(folders, entry.Path)
		if child != nil && touched[entry.Name()] { // another folder has taken its name
			t.drop(child)
			child = nil
		}
		switch {
		case child == nil:
			child, t.shape = &folder{budget: f.budget}, t.shape+1
			if entry.Ignored && (!isNew || f.budget == nil) {
				child.budget = new(maxIgnoredEach)
			}
			next = append(next, child)
		case (newRules || child.Ignored != entry.Ignored) && (!entry.Ignored || child.files != nil):
			next = append(next, child)
		}
		child.Entry, f.folders[entry.Path] = entry, child
	}
	t.dropAll(files, folders)
	return next
}

func (t *Tree) readFile(f *folder, entry workspace.Entry, before map[string]file, touched map[string]bool) {
	old, existed := before[entry.Path]
	now, isTouched := old, touched[entry.Name()]
	if !existed || touched == nil || isTouched {
		if info, err := os.Lstat(entry.Path); err == nil {
			now = file{size: info.Size(), modified: info.ModTime().UnixNano(), young: isYoung(info)}
		}
	}
	switch {
	case !existed:
		t.tell(entry.Path, Created)
	case isTouched || now.size != old.size || now.modified != old.modified || touched == nil && old.young:
		t.tell(entry.Path, Changed)
	}
	if now.listed = entry.Type.IsRegular() && !entry.Ignored; !existed || now.listed != old.listed {
		t.shape++
	}
	f.files[entry.Path] = now
}

func isYoung(info fs.FileInfo) bool {
	tick := 20 * time.Millisecond
	if info.ModTime().Nanosecond() == 0 { // as on FAT and some network mounts
		tick = 2 * time.Second
	}
	return time.Since(info.ModTime()).Abs() < tick
}

// watch must come before the listing, or a write between the two would be lost.
func (t *Tree) watch(f *folder) {
	if f.watch != 0 && t.watched[f.watch] == f {
		return
	}
	if f.watch = t.notifier.add(f.Path); f.watch == 0 {
		t.polled[f] = true
		return
	}
	if other := t.watched[f.watch]; other != nil { // the same folder, under its former or a second name
		t.polled[other] = true
	}
	t.watched[f.watch] = f
	delete(t.polled, f)
}

func (t *Tree) unwatch(f *folder) {
	if t.watched[f.watch] == f {
		delete(t.watched, f.watch)
		t.notifier.remove(f.watch)
	}
	f.watch = 0
}

func (t *Tree) drop(f *folder) {
	if f.dropped = true; f.budget != nil && f.files != nil {
		t.ignored--
	}
	t.unwatch(f)
	delete(t.polled, f)
	t.dropAll(f.files, f.folders)
}

func (t *Tree) dropAll(files map[string]file, folders map[string]*folder) {
	t.shape += len(files) + len(folders)
	for path := range files {
		t.tell(path, Deleted)
	}
	for _, child := range folders {
		t.drop(child)
	}
}
