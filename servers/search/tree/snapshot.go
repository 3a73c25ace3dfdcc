package tree

import (
	"cmp"
	"io/fs"
	"iter"
	"path/filepath"
	"strings"
	"sync"

	"cinch/internal/workspace"
)

// A File is anything but a folder.
type File struct {
	Path string
	Type fs.FileMode
	// Unsettled means that it has only just changed, so that its version will not last.
	Unsettled bool
	Size      int64
	// Version names the path and the content together, the same in every process.
	Version uint64
	stamp   uint64
}

// A Folder is one that the tree covers.
type Folder struct {
	Path string
	// Excluded means that it is covered only for the files in it that git tracks.
	Excluded bool
	// Err is why it could not be listed.
	Err      error
	excluded []workspace.Entry
}

// A Snapshot is a tree at one moment. It never changes, and a tree returns the
// same one for as long as it holds.
type Snapshot struct {
	// Files are depth first, in order of name.
	Files   []File
	Folders []Folder
	// Versioned means that the files have their sizes and versions.
	Versioned bool

	// Base is the folder that names start from.
	Base string

	namesOnce  sync.Once
	names      []byte
	nameEnds   []int
	hasIgnored bool
}

// Single returns a snapshot of one file.
func Single(ws workspace.Workspace, path string, kind fs.FileMode) *Snapshot {
	return &Snapshot{Files: []File{{Path: path, Type: kind}}, Base: cmp.Or(ws.RootOf(path), filepath.Dir(path))}
}

func (t *Tree) flatten(versioned bool) *Snapshot {
	s := &Snapshot{
		Files: make([]File, 0, t.entries), Versioned: versioned,
		Base: cmp.Or(t.ws.RootOf(t.root.Path), t.root.Path), hasIgnored: t.includeIgnored,
	}
	var visit func(*node)
	visit = func(n *node) {
		s.Folders = append(s.Folders, Folder{n.Path, n.folder.entry.Excluded, n.folder.err, n.folder.excluded})
		for _, child := range n.folder.children {
			if child.folder != nil {
				visit(child)
			} else if !child.ignored {
				s.Files = append(s.Files, child.File)
			}
		}
	}
	visit(t.root)
	return s
}

// Name returns a path as [Snapshot.Names] spells it: from the workspace root,
// after a slash, and with any line feed as a NUL. The root's own name is empty.
func (s *Snapshot) Name(path string) string {
	name := filepath.ToSlash(strings.TrimPrefix(path, strings.TrimSuffix(s.Base, string(filepath.Separator))))
	return strings.ReplaceAll(strings.TrimSuffix(name, "/"), "\n", "\x00")
}

// Names returns a line for each file, and where each line ends.
func (s *Snapshot) Names() (lines []byte, ends []int) {
	s.namesOnce.Do(func() {
		size := 0
		for i := range s.Files {
			size += len(s.Files[i].Path) - len(s.Base) + 2
		}
		s.names, s.nameEnds = make([]byte, 0, size), make([]int, len(s.Files))
		for i := range s.Files {
			s.names = append(s.names, s.Name(s.Files[i].Path)...)
			s.names, s.nameEnds[i] = append(s.names, '\n'), len(s.names)
		}
	})
	return s.names, s.nameEnds
}

// Ignored yields the files and folders that were left out under git's rules.
func (s *Snapshot) Ignored() iter.Seq[workspace.Entry] {
	return func(yield func(workspace.Entry) bool) {
		for _, folder := range s.Folders {
			for _, entry := range folder.excluded {
				if entry.Ignored && !s.hasIgnored && !yield(entry) {
					return
				}
			}
		}
	}
}
