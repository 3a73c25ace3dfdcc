package langserver

import (
	"maps"
	"os"
	"path/filepath"
	"slices"

	"cinch/servers/lsp/watch"
)

// MaxOpen is how many documents a server has open at most.
const MaxOpen = 200

// A document is a file whose text the server takes from us, and not from the disk.
type document struct {
	text            *Text
	version, usedAt int
	// openedIn is the generation in which it was opened.
	openedIn int
}

// sync tells the server of all changes on disk.
func (s *Server) sync() {
	changes := s.feed.Take()
	for path := range changes {
		if s.isOutdatedBy(path) {
			s.outdated.Store(true)
			s.Stop()
			return
		}
	}
	mustReload := s.isForGo() && altersGoBuild(s.root, changes)
	if maps.DeleteFunc(changes, func(path string, _ watch.Change) bool { return !s.Watches(path) }); mustReload {
		changes[filepath.Join(s.root, goReload)] = watch.Changed
	}
	for path, doc := range s.docs {
		// The feed does not reach every corner of an ignored folder.
		switch info, err := os.Lstat(path); {
		case changes[path] != 0:
		case err != nil:
			changes[path] = watch.Deleted
		case info.Size() != doc.text.info.Size() || !info.ModTime().Equal(doc.text.info.ModTime()):
			changes[path] = watch.Changed
		}
	}
	s.announce(changes)
}

func (s *Server) announce(changes map[string]watch.Change) {
	if len(changes) == 0 {
		return
	}
	s.generation++
	paths := slices.Sorted(maps.Keys(changes))
	events := make([]object, len(paths))
	for i, path := range paths {
		events[i], s.changedIn[path] = object{"uri": uriOf(path), "type": changes[path]}, s.generation
		if s.docs[path] != nil {
			s.reread(path)
		}
	}
	s.notify("workspace/didChangeWatchedFiles", object{"changes": events})
	if s.Recheck != "" {
		s.notify(s.Recheck, object{})
	}
}

func (s *Server) reread(path string) {
	doc := s.docs[path]
	text, err := ReadText(path)
	if err != nil || s.mode == PerFile { // which opens it anew when it is wanted
		s.close(path)
		return
	}
	if text.Content != doc.text.Content {
		doc.version = s.tick()
		s.notify("textDocument/didChange", object{
			"textDocument":   object{"uri": uriOf(path), "version": doc.version},
			"contentChanges": []object{{"text": text.Content}},
		})
	}
	doc.text = text
}

// Open makes sure that the server has a file's current text, and returns that.
func (s *Server) Open(path string) (*Text, error) {
	if doc := s.docs[path]; doc != nil && doc.text.isSettled { // and sync has compared its time
		doc.usedAt = s.tick()
		return doc.text, nil
	}
	text, err := ReadText(path)
	if err != nil {
		return nil, err
	}
	if doc := s.docs[path]; doc != nil && doc.text.Content != text.Content {
		s.announce(map[string]watch.Change{path: watch.Changed})
	} else if doc != nil {
		doc.text = text
	}
	if s.docs[path] == nil {
		if len(s.docs) == MaxOpen {
			s.close(s.Recent()[MaxOpen-1])
		}
		s.docs[path] = &document{text: text, version: s.tick(), openedIn: s.generation}
		s.notify("textDocument/didOpen", object{"textDocument": object{
			"uri": uriOf(path), "languageId": s.Language(path), "version": s.docs[path].version, "text": text.Content,
		}})
	}
	s.docs[path].usedAt = s.tick()
	return s.docs[path].text, nil
}

func (s *Server) close(path string) {
	delete(s.docs, path)
	s.notify("textDocument/didClose", object{"textDocument": identify(path)})
}

func (s *Server) tick() int {
	s.clock++
	return s.clock
}

// Recent lists the open documents, the most recently used first.
func (s *Server) Recent() []string {
	return slices.SortedFunc(maps.Keys(s.docs), func(a, b string) int { return s.docs[b].usedAt - s.docs[a].usedAt })
}

// Generation counts the batches of changes that the server has been told of.
func (s *Server) Generation() int { return s.generation }

// HasChanged reports whether a file has changed since the server started.
func (s *Server) HasChanged(path string) bool { return s.changedIn[path] > 0 }

// ChangedSince lists the files that have changed after a generation, the latest first.
func (s *Server) ChangedSince(generation int) []string {
	if generation == s.generation {
		return nil
	}
	paths := slices.DeleteFunc(slices.Sorted(maps.Keys(s.changedIn)), func(path string) bool { return s.changedIn[path] <= generation })
	slices.SortStableFunc(paths, func(a, b string) int { return s.changedIn[b] - s.changedIn[a] })
	return paths
}
