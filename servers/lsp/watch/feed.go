package watch

// A Change is what has happened to a file. The values are LSP's FileChangeType.
type Change int

// The changes.
const (
	Created Change = iota + 1
	Changed
	Deleted
)

// A Feed collects a tree's changes for one reader.
type Feed struct {
	tree    *Tree
	wants   func(path string) bool
	pending map[string]Change
}

// Follow returns the feed of the changes to the wanted files from now on.
func (t *Tree) Follow(wants func(path string) bool) *Feed {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.refresh()
	feed := &Feed{t, wants, map[string]Change{}}
	t.feeds[feed] = true
	return feed
}

func (t *Tree) tell(path string, change Change) {
	for feed := range t.feeds {
		if feed.wants(path) && (change != Changed || feed.pending[path] != Created) {
			feed.pending[path] = change
		}
	}
}

// Take returns the changes since it was last called, by path.
func (f *Feed) Take() map[string]Change {
	_, changes := f.TakeWithShape()
	return changes
}

// TakeWithShape also returns a number that changes whenever an entry comes or goes, or comes to be ignored or not.
func (f *Feed) TakeWithShape() (int, map[string]Change) {
	f.tree.mu.Lock()
	defer f.tree.mu.Unlock()
	f.tree.refresh()
	changes := f.pending
	f.pending = map[string]Change{}
	return f.tree.shape, changes
}

// Close ends the feed.
func (f *Feed) Close() {
	f.tree.mu.Lock()
	defer f.tree.mu.Unlock()
	delete(f.tree.feeds, f)
}
