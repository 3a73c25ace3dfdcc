package langserver

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/sourcegraph/jsonrpc2"
)

// Findings are the outcome of a check, by path.
type Findings struct {
	// Current holds the diagnostics of each file that was checked as it is now.
	Current map[string][]Diagnostic
	// Failed says why a file cannot be checked.
	Failed map[string]error
	// Texts holds the files that were asked about, as the server has them.
	Texts map[string]*Text
	// Configs holds the files of Current that say how the others were checked.
	Configs map[string]bool
}

func newFindings() Findings {
	return Findings{map[string][]Diagnostic{}, map[string]error{}, map[string]*Text{}, map[string]bool{}}
}

// Check diagnoses at most [MaxOpen] files and, in the mode [Project], all others
// too. With an error, it returns what was ready.
func (s *Server) Check(ctx context.Context, paths []string) (Findings, error) {
	found := newFindings()
	switch s.mode {
	case Project:
		return found, s.checkProject(ctx, paths, found)
	case PerFile:
		return found, s.checkByOpening(ctx, paths, found)
	}
	ask := map[Mode]func(context.Context, string, Findings) ([]Diagnostic, error){Pull: s.pull, TSServer: s.askTSServer}[s.mode]
	for _, path := range s.openAll(paths, found) {
		diagnostics, err := ask(ctx, path, found)
		switch refusal, refused := errors.AsType[*Refusal](err); {
		case err == nil:
			found.Current[path] = diagnostics
		case !refused:
			return found, err
		case refusal.code == jsonrpc2.CodeMethodNotFound:
			s.mode = PerFile
			return s.Check(ctx, paths)
		default:
			found.Failed[path] = err
		}
	}
	return found, nil
}

func (s *Server) openAll(paths []string, found Findings) (open []string) {
	for _, path := range paths {
		if part := s.skipped(s.root, path); part != "" {
			found.Failed[path] = fmt.Errorf("%s passes over what is named %s, as the build does", s.Name, part)
		} else if text, err := s.Open(path); err != nil {
			found.Failed[path] = err
		} else {
			open, found.Texts[path] = append(open, path), text
		}
	}
	return open
}

func (s *Server) pull(ctx context.Context, path string, _ Findings) ([]Diagnostic, error) {
	var report struct{ Items []Diagnostic }
	err := s.call(ctx, "textDocument/diagnostic", object{"textDocument": identify(path)}, &report)
	return report.Items, err
}

func (s *Server) checkProject(ctx context.Context, paths []string, found Findings) error {
	open := s.openAll(paths, found)
	if err := s.settle(ctx); err != nil {
		return err
	}
	s.inbox.mu.Lock()
	defer s.inbox.mu.Unlock()
	for _, path := range open {
		if s.isPassedOver(s.inbox.published[path]) {
			found.Failed[path] = errors.New("it is no part of the build")
		} else {
			found.Current[path] = nil
		}
	}
	for path, p := range s.inbox.published {
		if len(p.Diagnostics) > 0 && path != "" && found.Failed[path] == nil && !s.isPassedOver(p) {
			found.Current[path] = p.Diagnostics
		}
	}
	return nil
}

func (s *Server) isPassedOver(p publication) bool {
	return s.SkipCode != "" && slices.ContainsFunc(p.Diagnostics, func(d Diagnostic) bool {
		return d.Label() == s.SkipCode || strings.HasPrefix(d.Message, s.SkipCode)
	})
}

// checkByOpening trusts only what follows the opening of a file, if nothing has
// changed since. After a mere didChange, a server may publish nothing, or use
// what it had read of the file's dependencies.
func (s *Server) checkByOpening(ctx context.Context, paths []string, found Findings) error {
	for _, path := range paths {
		if doc := s.docs[path]; doc != nil && doc.openedIn != s.generation {
			s.close(path)
		}
	}
	if err := s.ping(ctx); err != nil { // closing makes a server publish an empty list
		return err
	}
	s.inbox.mu.Lock()
	for _, path := range paths {
		if s.docs[path] == nil {
			delete(s.inbox.published, path)
		}
	}
	s.inbox.mu.Unlock()
	open := s.openAll(paths, found)
	isAwaited := func(path string) bool {
		p, ok := s.inbox.published[path]
		doc := s.docs[path]
		return !ok || doc == nil || s.inbox.versioned && (p.Version == nil || *p.Version != doc.version)
	}
	// Without a quiet time a publication is final, and other work, such as indexing, need not end.
	isFinal := s.quiet() == 0
	err := s.await(ctx, func() bool { return !slices.ContainsFunc(open, isAwaited) && (isFinal || len(s.inbox.working) == 0) })
	s.inbox.mu.Lock()
	defer s.inbox.mu.Unlock()
	for _, path := range open {
		if (err == nil || isFinal) && !isAwaited(path) {
			found.Current[path] = s.inbox.published[path].Diagnostics
		}
	}
	return err
}
