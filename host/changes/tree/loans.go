package tree

import (
	"context"
	"os"
	"path/filepath"
	"sync"

	"cinch/host/changes/store"
	"cinch/internal/git"
)

// LargeIndexBytes is the size of git's index, at some 10,000 files, from which a tree borrows.
var LargeIndexBytes int64 = 1 << 20

// A lender spares the store the first copy of a large repository. A loan is a blob that HEAD
// reaches, and whose id is that of the file's raw bytes. It lasts only while both stay so:
// when HEAD lets go of it the file is copied, and when the file changes the blob is.
type lender struct {
	// head is empty if nothing is borrowed.
	head         string
	first, moved bool
	blobs        func() map[string]bool
}

func newLender(ctx context.Context, root string, earlier Tree, refuse bool) lender {
	l := lender{first: earlier.top.Kind != Folder}
	repo, ok := git.Find(root)
	if !ok || refuse || !l.first && earlier.top.below.head == "" {
		return l
	}
	if index, err := os.Stat(filepath.Join(repo.Dir, "index")); err == nil && index.Size() >= LargeIndexBytes {
		head := repo.Resolve(ctx, "HEAD")
		l.head, l.moved = head, !l.first && earlier.top.below.head != head
		l.blobs = sync.OnceValue(func() map[string]bool { return repo.Blobs(ctx, head) })
	}
	return l
}

func (l lender) lend(data []byte) (loan string) {
	if l.first && l.head != "" {
		if id := git.BlobID(l.head, data); l.blobs()[id] {
			return id
		}
	}
	return ""
}

func (l lender) stillLends(loan string) bool { return l.head != "" && (!l.moved || l.blobs()[loan]) }

// Recall copies into the store what the tree has borrowed of the states before some changes.
// What git no longer has stays missing.
func (t Tree) Recall(ctx context.Context, s *store.Store, changes []Change) error {
	var loans []string
	for _, change := range changes {
		if e, _ := t.find(s, change.Path); e.loan != "" && !s.Has(e.Hash, e.Size) {
			loans = append(loans, e.loan)
		}
	}
	if len(loans) == 0 {
		return nil
	}
	repo, ok := git.Find(t.Root)
	if !ok {
		return nil
	}
	return repo.ReadBlobs(ctx, loans, func(data []byte) error { return s.Put(store.Sum(data), data) })
}
