package langserver

import (
	"context"
	"encoding/json"
)

// A tsDiagnostic is a diagnostic in tsserver's own protocol.
type tsDiagnostic struct {
	// Start counts from 1.
	Start          struct{ Line, Offset int }
	Text, Category string
	Code           json.RawMessage
}

func (s *Server) askTSServer(ctx context.Context, path string) (all []Diagnostic, err error) {
	for _, command := range []string{"syntacticDiagnosticsSync", "semanticDiagnosticsSync"} {
		var response struct {
			Success bool
			Message string
			Body    []tsDiagnostic
		}
		params := object{"command": "typescript.tsserverRequest", "arguments": []any{command, object{"file": uriOf(path)}}}
		if err := s.call(ctx, "workspace/executeCommand", params, &response); err != nil {
			return nil, err
		}
		if !response.Success {
			return nil, &Refusal{server: s.Name, message: "tsserver gave no diagnostics. " + response.Message}
		}
		for _, d := range response.Body {
			if severity, ok := map[string]int{"error": Error, "warning": Warning}[d.Category]; ok {
				start := Position{d.Start.Line - 1, d.Start.Offset - 1}
				all = append(all, Diagnostic{Range: Range{Start: start}, Severity: severity, Code: d.Code, Message: d.Text})
			}
		}
	}
	return all, nil
}
