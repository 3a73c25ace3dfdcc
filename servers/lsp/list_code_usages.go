package lsp

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"cinch/internal/cli"
	"cinch/internal/effect"
	"cinch/internal/serverkit"
	"cinch/servers/lsp/langserver"
)

const (
	maxUsages    = 200
	maxLineBytes = 160
	// maxMentioning is how many files are opened for a server that may know only open ones.
	maxMentioning = 50
)

type listCodeUsagesArgs struct {
	Symbol   string `json:"symbol" doc:"A name, or Type.name"`
	FilePath string `json:"filePath" doc:"A file that defines or uses it"`
	Line     int    `json:"line,omitempty" doc:"Picks among symbols of one name"`
}

func (s *server) listCodeUsages() serverkit.Tool {
	return serverkit.NewTool(serverkit.Spec{Name: "list_code_usages", Title: "List usages", Behaviour: asksServer},
		func(_ context.Context, call *serverkit.Call, args listCodeUsagesArgs) (serverkit.Plan, error) {
			return s.planUsages(call, args)
		})
}

// A query is one call of list_code_usages.
type query struct {
	resolver
	symbolName
	launch  launch
	path    string
	line    int
	remarks []string
}

func (s *server) planUsages(call *serverkit.Call, args listCodeUsagesArgs) (plan serverkit.Plan, err error) {
	q := &query{line: args.Line}
	if q.symbolName, err = parseSymbol(args.Symbol); err != nil {
		return plan, err
	}
	path, err := call.Workspace.Resolve(args.FilePath)
	if err != nil {
		return plan, err
	}
	top, err := topOf(call.Workspace, path.Real)
	if err != nil {
		return plan, err
	}
	catalog, err := langserver.Load()
	if err != nil {
		return plan, err
	}
	p, ok := newLocator(catalog, top).projectOf(path.Real)
	if !ok {
		return plan, fmt.Errorf("%w. Use grep_search", errNoServer(call.Workspace.Name(path.Real)))
	}
	q.view, q.path, q.launch = newView(call, path.Real), path.Real, s.pool.prepare(p)
	return serverkit.Plan{
		Effects: append([]effect.Effect{path.Effect(effect.Read)}, q.launch.effects()...),
		Run: func(ctx context.Context) (serverkit.Step, error) {
			if q.launch.program != "" {
				call.Progress(ctx, "Starting "+p.Name)
			}
			symbols, err := q.run(ctx, &s.pool)
			switch {
			case err == nil:
				return serverkit.Result{Text: q.format(symbols)}, nil
			case s.pool.hasLost(q.launch):
				return s.planUsages(call, args)
			}
			return nil, explain(p, err)
		},
	}, nil
}

func (q *query) run(ctx context.Context, pool *pool) ([]*symbol, error) {
	places, err := q.places()
	if err != nil {
		return nil, err
	}
	l, err := pool.take(q.ws, q.launch)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, l.Timeout())
	defer cancel()
	q.server = l.server
	if err := q.server.Begin(ctx); err != nil {
		return nil, err
	}
	defer q.server.End()
	if err := q.prepare(ctx, pool); err != nil {
		return nil, err
	}
	symbols, err := q.group(ctx, places)
	if err != nil {
		return nil, err
	}
	if q.qualifier != "" {
		if kept := q.qualified(ctx, symbols, q.qualifier); len(kept) > 0 {
			symbols = kept
		} else {
			q.note("No %s in %s is defined in %s. These only share the name.", q.word, q.name(q.path), q.qualifier)
		}
	}
	symbols, rest, err := q.complete(ctx, symbols)
	if len(rest) > 0 {
		var firsts []langserver.Location
		for _, s := range rest {
			firsts = append(firsts, s.places[0])
		}
		q.note("More symbols have this name, on %s. Give line to pick one.", lineList(firsts))
	}
	if len(symbols) > 0 {
		q.noteUnsearched(ctx, pool.census(q.ws, q.launch.top), symbols)
	}
	if q.server.Trouble() != "" {
		q.remarks = append(q.remarks, troubleRemark(q.server))
	}
	if err == nil && len(symbols) == 0 {
		err = errors.New(strings.Join(append([]string{fmt.Sprintf(
			"%s finds no symbol %s in %s (%s). It is in a comment or string there, or not defined; get_errors tells which.",
			l.Name, q.word, q.name(q.path), lineList(places))}, q.remarks...), "\n"))
	}
	return symbols, err
}

// places returns the candidates that the call asks about.
func (q *query) places() ([]langserver.Location, error) {
	text, err := langserver.ReadText(q.path)
	if err != nil {
		return nil, fmt.Errorf("cannot read %s: %w", q.name(q.path), err)
	}
	all := candidates(q.path, text, q.word)
	places := slices.DeleteFunc(slices.Clone(all), func(l langserver.Location) bool { return q.line != 0 && l.Line+1 != q.line })
	switch {
	case len(all) == 0:
		return nil, fmt.Errorf("%s is not in %s. Name a file that defines or uses it", cli.OneLine(q.word, 100), q.name(q.path))
	case len(places) == 0:
		return nil, fmt.Errorf("%s is not on line %d of %s, but on %s", q.word, q.line, q.name(q.path), lineList(all))
	case len(places) > maxCandidates:
		q.note("After line %d, the name may stand for other symbols. Give line to pick one.", places[maxCandidates].Line+1)
	}
	return places[:min(len(places), maxCandidates)], nil
}

// prepare has the server read the files that may hold usages, and waits for its
// index for part of the time that there is.
func (q *query) prepare(ctx context.Context, pool *pool) error {
	ctx, cancel := context.WithTimeout(ctx, q.server.Timeout()*2/3)
	defer cancel()
	paths, isComplete := []string{q.path}, true
	if !q.launch.isWhole() {
		ctx, cancel := context.WithTimeout(ctx, q.server.Timeout()/6)
		defer cancel()
		var mentioning []string
		files := nearestFirst(pool.filesOf(q.ws, q.launch.project), q.path)
		mentioning, isComplete = search(ctx, files, q.word)
		paths, isComplete = q.pick(paths, mentioning, maxMentioning), isComplete && len(mentioning) <= maxMentioning
	}
	err := q.server.Read(ctx, paths)
	switch {
	case errors.Is(err, context.DeadlineExceeded):
		q.note("%s is still reading the project, so usages may be missing. Call again.", q.server.Name)
		return nil
	case !isComplete && q.server.Diagnostics != langserver.Pull:
		q.note("Usages may be missing in files that %s's project configuration does not list.", q.server.Name)
	}
	return err
}

// noteUnsearched names the files that have the word, but belong to another build or project.
func (q *query) noteUnsearched(ctx context.Context, c *census, symbols []*symbol) {
	var others []string
	for _, h := range c.all(q.launch.catalog) {
		switch {
		case h.Name != q.launch.Name:
		case h.is(q.launch.project) && !h.Excludes(h.root, q.path):
			others = append(others, c.unbuilt(h)...)
		default:
			others = append(others, h.files...)
		}
	}
	listed := map[string]bool{}
	for _, s := range symbols {
		for _, place := range slices.Concat(s.references, s.implementations) {
			listed[place.Path] = true
		}
	}
	others = slices.DeleteFunc(q.unguarded(others), func(path string) bool { return listed[path] })
	slices.Sort(others)
	ctx, cancel := context.WithTimeout(ctx, q.server.Timeout()/6)
	defer cancel()
	if found, isComplete := search(ctx, nearestFirst(others, q.path), q.word); len(found) > 0 {
		q.note("Not searched, being outside this build or project, but with the word %s: %s. grep_search finds it there.", q.word, q.names(found))
	} else if !isComplete {
		q.note("Files outside this build or project were not searched.")
	}
}

func (q *query) note(format string, args ...any) {
	q.remarks = append(q.remarks, remark(format, args...))
}

func lineList(places []langserver.Location) string {
	var lines []string
	for _, place := range places {
		lines = append(lines, strconv.Itoa(place.Line+1))
	}
	if lines = slices.Compact(lines); len(lines) == 1 {
		return "line " + lines[0]
	}
	return "lines " + firstFew(lines, ", ")
}

func (q *query) format(symbols []*symbol) string {
	var sections []string
	for _, s := range symbols {
		sections = append(sections, strings.Join(q.listUsages(s, len(symbols)), "\n"))
	}
	if len(symbols) > 1 {
		q.note("These are %d symbols of one name. Qualify it, or give line, to pick one.", len(symbols))
	}
	return strings.Join(append([]string{strings.Join(sections, "\n\n")}, q.remarks...), "\n")
}

// listUsages gives each line once, under its strongest label, within its share of a result.
func (q *query) listUsages(s *symbol, shares int) (lines []string) {
	listed := map[langserver.Location]bool{}
	var paths []string
	hidden := 0
	for i, places := range [][]langserver.Location{s.definitions, s.implementations, s.references} {
		for _, place := range places {
			if place.Character = 0; listed[place] {
				continue
			}
			if listed[place] = true; q.sees(place.Path) == nothing {
				hidden++
			} else if paths = append(paths, place.Path); len(lines) < maxUsages/shares {
				lines = append(lines, q.describeUsage(place, [...]string{"definition", "implementation", "reference"}[i]))
			}
		}
	}
	if lines = fit(lines, (serverkit.ResultBudget-roomForRemarks)/shares); len(lines) < len(paths) {
		rest := paths[len(lines):]
		lines = append(lines, remark("Not shown: %d more, in %s. grep_search lists a file's.", len(rest), q.names(slices.Compact(rest))))
	}
	if hidden > 0 {
		lines = append(lines, remark("Left out: %d in files that may not be read unasked.", hidden))
	}
	return lines
}

func (v *view) describeUsage(place langserver.Location, label string) string {
	usage := fmt.Sprintf("%s:%d: %s", v.name(place.Path), place.Line+1, label)
	if v.sees(place.Path) != content {
		return usage
	}
	return usage + ": " + cli.OneLine(v.text(place.Path).Line(place.Line), maxLineBytes)
}
