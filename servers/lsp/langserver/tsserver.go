package langserver

import (
	"cmp"
	"context"
	"encoding/json"
	"path/filepath"
	"slices"
)

// A tsDiagnostic is a diagnostic in tsserver's own protocol.
type tsDiagnostic struct {
	// Start counts from 1.
	Start struct{ Line, Offset int }
	tsMessage
}

// A tsMessage has a Text if it has a place in a file, and else a Message.
type tsMessage struct {
	Text, Message, Category string
	Code                    json.RawMessage
}

func (m tsMessage) appendTo(all []Diagnostic, start Position) []Diagnostic {
	severity, ok := map[string]int{"error": Error, "warning": Warning}[m.Category]
	if !ok {
		return all
	}
	return append(all, Diagnostic{Range: Range{Start: start}, Severity: severity, Code: m.Code, Message: cmp.Or(m.Text, m.Message)})
}

func (s *Server) callTSServer(ctx context.Context, command string, args object, body any) error {
	response := struct {
		Success bool
		Message string
		Body    any
	}{Body: body}
	err := s.call(ctx, "workspace/executeCommand", object{"command": "typescript.tsserverRequest", "arguments": []any{command, args}}, &response)
	if err == nil && !response.Success {
		return &Refusal{server: s.Name, message: "tsserver gave no diagnostics. " + response.Message}
	}
	return err
}

func (s *Server) tsDiagnostics(ctx context.Context, args object, commands ...string) (all []Diagnostic, err error) {
	for _, command := range commands {
		var body []tsDiagnostic
		if err := s.callTSServer(ctx, command, args, &body); err != nil {
			return nil, err
		}
		for _, d := range body {
			all = d.appendTo(all, Position{d.Start.Line - 1, d.Start.Offset - 1})
		}
	}
	return all, nil
}

// askTSServer also adds the file's configuration to the findings.
func (s *Server) askTSServer(ctx context.Context, path string, found Findings) ([]Diagnostic, error) {
	file := object{"file": uriOf(path)}
	all, err := s.tsDiagnostics(ctx, file, "syntacticDiagnosticsSync", "semanticDiagnosticsSync")
	if err != nil {
		return nil, err
	}
	var project struct{ ConfigFileName string }
	err = s.callTSServer(ctx, "projectInfo", file, &project)
	if name := project.ConfigFileName; filepath.Ext(name) == ".json" && !found.Configs[filepath.Clean(name)] {
		err = s.checkTSConfig(ctx, name, found)
	}
	return all, err
}

// checkTSConfig gathers what tsserver keeps in three places: the faults in
// reading a configuration, those of its options, and those with a place in it
// or in one that it extends.
func (s *Server) checkTSConfig(ctx context.Context, config string, found Findings) error {
	var projects []struct {
		Info          struct{ ProjectName string }
		Files         []string
		ProjectErrors []tsMessage
	}
	if err := s.callTSServer(ctx, "synchronizeProjectList", object{"knownProjects": []any{}}, &projects); err != nil {
		return err
	}
	var unplaced []tsMessage
	if err := s.callTSServer(ctx, "compilerOptionsDiagnostics-full", object{"projectFileName": config}, &unplaced); err != nil {
		return err
	}
	files := []string{config}
	for _, p := range projects {
		if i := slices.Index(p.Files, config); i >= 0 && p.Info.ProjectName == config {
			files, unplaced = p.Files[i:], append(unplaced, p.ProjectErrors...) // what it extends comes last
		}
	}
	for _, file := range files {
		all, err := s.tsDiagnostics(ctx, object{"file": file, "projectFileName": config}, "semanticDiagnosticsSync")
		if err != nil {
			return err
		}
		for _, m := range unplaced {
			all = m.appendTo(all, Position{})
		}
		found.Current[filepath.Clean(file)], found.Configs[filepath.Clean(file)], unplaced = all, true, nil
	}
	return nil
}
