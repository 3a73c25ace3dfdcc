package langserver

import (
	"cmp"
	"encoding/json"
	"net/url"
	"path/filepath"
	"strings"

	"cinch/internal/workspace"
)

// These are the few types of LSP 3.17 that are read. What is only sent is an object.
type object = map[string]any

// A Position counts lines and UTF-16 units, from 0.
type Position struct {
	Line      int `json:"line"`
	Character int `json:"character"`
}

// Compare orders positions.
func (p Position) Compare(other Position) int {
	return cmp.Or(p.Line-other.Line, p.Character-other.Character)
}

// A Range leaves out its end.
type Range struct{ Start, End Position }

// The severities that are reported. Information and hints follow them.
const (
	Error   = 1
	Warning = 2
)

// A Diagnostic is something that a server finds wrong.
type Diagnostic struct {
	Range Range
	// Severity is 0 if the server leaves it to the client.
	Severity int
	// Code is a string or a number.
	Code               json.RawMessage
	Message            string
	RelatedInformation []struct{ Location Location }
}

// Label returns the code as text, or "" if it says nothing.
func (d Diagnostic) Label() string {
	if code := strings.Trim(string(d.Code), `"`); code != "null" && code != "default" {
		return code
	}
	return ""
}

// A Location is where something starts in a file.
type Location struct {
	// Path is empty if it is in no local file.
	Path string
	Position
}

// UnmarshalJSON reads a Location or a LocationLink.
func (l *Location) UnmarshalJSON(data []byte) error {
	var sent struct {
		URI, TargetURI              string
		Range, TargetSelectionRange Range
	}
	err := json.Unmarshal(data, &sent)
	*l = Location{pathOf(cmp.Or(sent.URI, sent.TargetURI)), cmp.Or(sent.Range, sent.TargetSelectionRange).Start}
	return err
}

// Compare orders locations.
func (l Location) Compare(other Location) int {
	return cmp.Or(strings.Compare(l.Path, other.Path), l.Position.Compare(other.Position))
}

// locations is a result that may be null, one location or a list.
type locations []Location

func (l *locations) UnmarshalJSON(data []byte) error {
	if data[0] == '{' {
		*l = make(locations, 1)
		return json.Unmarshal(data, &(*l)[0])
	}
	return json.Unmarshal(data, (*[]Location)(l))
}

// A symbol is a DocumentSymbol or, with the last two fields, a SymbolInformation.
type symbol struct {
	Name          string
	Range         Range
	Children      []symbol
	ContainerName string
	Location      struct{ Range Range }
}

// Codes of errors after which a request is worth making again.
const (
	contentModified = -32801
	serverCancelled = -32802
)

func uriOf(path string) string {
	return (&url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(path), "/")}).String()
}

func pathOf(uri string) string {
	path, err := workspace.FromURI(uri)
	if err != nil {
		return ""
	}
	drive := filepath.VolumeName(path) // which servers spell in lower case
	return filepath.Clean(strings.ToUpper(drive) + path[len(drive):])
}

func identify(path string) object { return object{"uri": uriOf(path)} }
