package shell

import (
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"cinch/internal/effect"
)

func (a *analyzer) statements(list []*syntax.Stmt, in []*world) outcome {
	out := either(in...)
	for _, stmt := range list {
		in = orElse(out.all(), in)
		out = a.statement(stmt, in)
	}
	return out
}

func (a *analyzer) statement(stmt *syntax.Stmt, in []*world) outcome {
	if a.steps += len(in); a.steps > maxSteps {
		return either(in...)
	}
	mayNotRun := false
	for _, redirect := range stmt.Redirs {
		for _, w := range in {
			mayNotRun = a.redirect(w, redirect) || mayNotRun
		}
	}
	out := a.command(stmt.Cmd, in)
	if mayNotRun {
		out.failed = union(out.failed, in)
	}
	switch {
	case stmt.Background || stmt.Coprocess || stmt.Disown:
		return either(in...)
	case stmt.Negated:
		return outcome{out.failed, out.ok}
	}
	return out
}

func (a *analyzer) command(cmd syntax.Command, in []*world) (out outcome) {
	switch cmd := cmd.(type) {
	case nil:
		return either(in...)
	case *syntax.Block:
		return a.statements(cmd.Stmts, in)
	case *syntax.Subshell:
		a.statements(cmd.Stmts, in)
		return either(in...)
	case *syntax.BinaryCmd:
		return a.binary(cmd, in)
	case *syntax.IfClause:
		return a.branch(cmd, in)
	case *syntax.WhileClause:
		return a.repeat(slices.Concat(cmd.Cond, cmd.Do), in)
	case *syntax.TimeClause:
		if cmd.Stmt == nil {
			return either(in...)
		}
		return a.statement(cmd.Stmt, in)
	}
	for _, w := range in {
		out = out.join(a.commandIn(w, cmd))
	}
	return out
}

// commandIn walks the commands that expand words, which differ by world.
func (a *analyzer) commandIn(w *world, cmd syntax.Command) outcome {
	switch cmd := cmd.(type) {
	case *syntax.CallExpr:
		return a.call(w, cmd)
	case *syntax.ForClause:
		return a.loop(w, cmd)
	case *syntax.CaseClause:
		return a.choose(w, cmd)
	case *syntax.TestClause:
		a.condition(w, cmd.X)
		return either(w)
	case *syntax.DeclClause:
		return either(a.declare(w, cmd))
	case *syntax.FuncDecl:
		if cmd.Name != nil {
			a.functions[cmd.Name.Value] = true
		}
		a.doubt(a.text(cmd), "defines a function")
		a.statement(cmd.Body, []*world{w.unknowable()})
		return either(w)
	}
	a.doubt(a.text(cmd), "is shell syntax that can set variables and run commands")
	a.within(w.forgetful(), cmd)
	return either(w.forgetful())
}

// within walks the statements nested in a construct that is not understood.
func (a *analyzer) within(w *world, root syntax.Node) {
	syntax.Walk(root, func(node syntax.Node) bool {
		stmt, ok := node.(*syntax.Stmt)
		if ok {
			a.statement(stmt, []*world{w})
		}
		return !ok
	})
}

func (a *analyzer) binary(cmd *syntax.BinaryCmd, in []*world) outcome {
	left := a.statement(cmd.X, in)
	switch cmd.Op {
	case syntax.AndStmt:
		return outcome{failed: left.failed}.join(a.statement(cmd.Y, orElse(left.ok, in)))
	case syntax.OrStmt:
		return outcome{ok: left.ok}.join(a.statement(cmd.Y, orElse(left.failed, in)))
	}
	defer func(outer bool) { a.piped = outer }(a.piped)
	_, isCall := cmd.Y.Cmd.(*syntax.CallExpr)
	a.piped = isCall && !slices.ContainsFunc(cmd.Y.Redirs, func(r *syntax.Redirect) bool { return strings.HasPrefix(r.Op.String(), "<") })
	a.statement(cmd.Y, in) // each side of a pipe is a subshell
	return either(in...)
}

func (a *analyzer) branch(clause *syntax.IfClause, in []*world) outcome {
	if len(clause.Cond) == 0 { // else
		return a.statements(clause.Then, in)
	}
	test := a.statements(clause.Cond, in)
	out := a.statements(clause.Then, orElse(test.ok, in))
	if clause.Else == nil {
		return out.join(outcome{ok: test.failed})
	}
	return out.join(a.branch(clause.Else, orElse(test.failed, in)))
}

func (a *analyzer) choose(w *world, clause *syntax.CaseClause) outcome {
	a.inspect(w, clause.Word)
	worlds := []*world{w}
	for _, item := range clause.Items {
		for _, from := range worlds { // an earlier item may fall through
			for _, pattern := range item.Patterns {
				a.inspect(from, pattern)
			}
		}
		worlds = union(worlds, a.statements(item.Stmts, worlds).all())
	}
	return either(worlds...)
}

// iterate walks a loop's body once. The loop may be left after any statement.
func (a *analyzer) iterate(body []*syntax.Stmt, in []*world) (next, passed []*world) {
	jumped := len(a.jumps)
	for _, stmt := range body {
		in = orElse(a.statement(stmt, in).all(), in)
		passed = union(passed, in)
	}
	return union(in, a.jumps[jumped:]), union(passed, a.jumps[jumped:])
}

// repeat walks a body that runs an unknown number of times, until another
// round would add no state.
func (a *analyzer) repeat(body []*syntax.Stmt, in []*world) outcome {
	for round := 0; a.steps <= maxSteps; round++ {
		_, passed := a.iterate(body, in)
		if all := union(in, passed); round == 0 && !slices.EqualFunc(all, in, (*world).equal) {
			in = all
		} else if round == 1 && !slices.EqualFunc(all, in, (*world).equal) {
			in = []*world{blur(all).unknowable()}
		} else {
			return either(all...)
		}
	}
	return either(in...)
}

func (a *analyzer) loop(w *world, clause *syntax.ForClause) outcome {
	list, ok := clause.Loop.(*syntax.WordIter)
	if !ok || clause.Select {
		a.doubt(a.text(clause.Loop), "is a loop that cannot be followed")
		a.within(w, clause.Loop)
		return a.repeat(clause.Do, []*world{w.forgetful()})
	}
	name := list.Name.Value
	a.checkAssignable(name, name+" in a for loop")
	values, complete := knownPrefix(a.expandAll(w, list.Items))
	if !complete || len(values) == 0 {
		return a.repeat(clause.Do, []*world{w.with(name, nil)}).join(either(w))
	}
	worlds, after := []*world{w}, []*world(nil)
	set := func(worlds []*world, value *string) (next []*world) {
		for _, w := range worlds {
			next = append(next, w.with(name, value))
		}
		return union(next)
	}
	outerJumps := a.jumps
	for _, value := range values {
		a.jumps = nil
		a.noteValue(&value)
		worlds, _ = a.iterate(clause.Do, set(worlds, &value))
		after = union(after, set(a.jumps, nil))
		if a.steps > maxSteps {
			break
		}
	}
	a.jumps = append(outerJumps, after...) // break 2 leaves the outer loop as well
	return either(union(after, set(worlds, nil))...)
}

// declare walks export and its like, whose effect outlasts the command.
func (a *analyzer) declare(w *world, clause *syntax.DeclClause) *world {
	a.Stateful = true
	command := effect.Command{Text: a.text(clause), Words: []string{clause.Variant.Value}, Reason: "changes the shell's variables"}
	next := w.forgetful()
	isExport, inert := clause.Variant.Value == "export", len(clause.Args) > 0
	if isExport {
		next = w
	}
	for _, assign := range clause.Args {
		value := a.assignedValue(w, assign)
		inert = inert && assign.Name != nil && isInert(assign.Name.Value, value)
		if command.Partial = command.Partial || assign.Name == nil || value == nil; !command.Partial {
			command.Words = append(command.Words, assign.Name.Value+"="+*value)
		}
		switch {
		case assign.Name == nil:
			next = next.forgetful()
		case !isExport:
			next = next.with(assign.Name.Value, nil)
		case !assign.Naked:
			next = next.with(assign.Name.Value, value)
		}
	}
	if isExport && inert {
		command.Reason = ""
	}
	a.record(command)
	return next
}
