package shell

import (
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"cinch/internal/effect"
	"cinch/internal/workspace"
)

// redirect states what a redirection touches, and reports whether it can fail
// and so keep its command from running.
func (a *analyzer) redirect(w *world, r *syntax.Redirect) (mayFail bool) {
	text := a.text(r.Word)
	// Through a further descriptor, /dev/stdout could reopen an input for writing.
	inputs := r.Op == syntax.RdrIn || r.Op == syntax.DplIn || r.Op == syntax.Hdoc || r.Op == syntax.DashHdoc || r.Op == syntax.WordHdoc
	if r.N != nil && (inputs && r.N.Value != "0" || !inputs && r.N.Value != "1" && r.N.Value != "2") {
		a.doubt(r.N.Value+r.Op.String()+text, "opens a descriptor of its own")
	}
	switch r.Op {
	case syntax.Hdoc, syntax.DashHdoc:
		a.hereDocument(w, r)
		return true
	case syntax.WordHdoc:
		a.inspect(w, r.Word)
		return true
	case syntax.DplIn, syntax.DplOut:
		if r.Op == syntax.DplOut && (text == "1" || text == "2") {
			return false
		}
		if r.Op == syntax.DplIn || r.Word.Lit() == "" || strings.Trim(text, "0123456789-") == "" {
			a.doubt(r.Op.String()+text, "uses a descriptor of its own")
			a.inspect(w, r.Word)
			return true
		}
	}
	names, complete := knownPrefix(a.expand(w, r.Word))
	if !complete {
		a.presumeTail(w, text)
		a.doubt(r.Op.String()+" "+text, "names a file that is only known when the command runs")
		if r.Op != syntax.RdrIn {
			a.write(w, unknownName, effect.Redirect)
		}
	}
	for _, name := range names {
		a.redirectTo(w, r.Op, name)
	}
	return text != "/dev/null"
}

func (a *analyzer) redirectTo(w *world, op syntax.RedirOperator, name string) {
	if address, ok := strings.CutPrefix(name, "/dev/"); ok && (strings.HasPrefix(address, "tcp/") || strings.HasPrefix(address, "udp/")) {
		a.state(effect.Effect{Kind: effect.Network, URL: address[:3] + "://" + strings.Replace(address[4:], "/", ":", 1)})
		a.doubt(name, "opens a network connection")
		return
	}
	switch {
	case op == syntax.RdrIn:
		if a.read(w, name); a.Workspace.Contains(a.locate(w, name).Real) && workspace.IsFolder(a.locate(w, name).Real) {
			a.doubt("< "+name, "makes a folder the input, which /dev/stdin then leads into")
		}
	case name == "/dev/stdin" || name == processFile && op == syntax.RdrInOut:
		a.doubt(op.String()+" "+name, "writes to an input")
	default:
		a.write(w, name, effect.Redirect)
	}
}

func (a *analyzer) hereDocument(w *world, r *syntax.Redirect) {
	delimiter := a.text(r.Word)
	quoted := strings.ContainsAny(delimiter, `'"\`)
	// Bash and the parser can disagree about the line at which these end.
	if strings.Contains(delimiter, "$") || !quoted && r.Hdoc != nil && strings.Contains(a.text(r.Hdoc), "\\\n") {
		a.unknown("<<"+delimiter, "is a here-document whose end is unclear")
	}
	if r.Hdoc != nil {
		a.inspectParts(w, r.Hdoc.Parts)
	}
}
