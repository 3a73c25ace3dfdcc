package langserver

import (
	"cmp"
	"context"
	"slices"
)

// A Relation is a request for the places that bear on the symbol at a location.
type Relation string

// The relations.
const (
	Definitions     Relation = "textDocument/definition"
	Implementations Relation = "textDocument/implementation"
	References      Relation = "textDocument/references"
)

// Find returns the related places, in order. The location's file must be open.
func (s *Server) Find(ctx context.Context, relation Relation, at Location) ([]Location, error) {
	params := object{"textDocument": identify(at.Path), "position": at.Position}
	if relation == References {
		params["context"] = object{"includeDeclaration": true}
	}
	var found locations
	err := s.call(ctx, string(relation), params, &found)
	slices.SortFunc(found, Location.Compare)
	return slices.Compact(found), err
}

// Enclosing returns the names of the definitions that hold a location, as the
// server spells them, such as "(*Store).Get" or "impl Store".
func (s *Server) Enclosing(ctx context.Context, at Location) (names []string, err error) {
	var symbols []symbol
	err = s.call(ctx, "textDocument/documentSymbol", object{"textDocument": identify(at.Path)}, &symbols)
	for ; len(symbols) > 0; symbols = symbols[1:] {
		outer := symbols[0]
		if r := cmp.Or(outer.Range, outer.Location.Range); r.Start.Compare(at.Position) <= 0 && at.Position.Compare(r.End) < 0 {
			names, symbols = append(names, outer.ContainerName, outer.Name), append(symbols, outer.Children...)
		}
	}
	return names, err
}

// Read returns once the server can answer for some files as they are now, and has ended its indexing.
func (s *Server) Read(ctx context.Context, paths []string) error {
	if s.mode == PerFile {
		if err := s.checkByOpening(ctx, paths, newFindings()); err != nil {
			return err
		}
	}
	for _, path := range paths {
		_, _ = s.Open(path) // one that has gone holds no usages
	}
	return s.settle(ctx)
}
