package search

import (
	"bytes"
	"context"
	"errors"
	"runtime"
	"sync"
	"sync/atomic"

	"github.com/sourcegraph/conc"

	"cinch/servers/search/grams"
	"cinch/servers/search/match"
	"cinch/servers/search/tree"
)

// filesPerWorker is the least that is worth waking another thread for.
const filesPerWorker = 16

var errHidden = errors.New("it is guarded")

// scanned is what a search found in one file.
type scanned struct {
	count int
	// lines holds the matching lines and their context, as far as they can be shown.
	lines []foundLine
	err   error
}

var (
	nothing = new(scanned)
	readers = sync.Pool{New: func() any { return new(tree.Reader) }}
)

// scanAll searches files in parallel, and adds them to the result in order.
func (g *grep) scanAll(ctx context.Context, files []tree.File, candidates grams.Candidates) {
	var (
		taken          atomic.Int64
		isFull, isDone atomic.Bool
		mu             sync.Mutex
		added          int
		waiting        = make([]*scanned, len(candidates.Positions))
	)
	work := func() {
		s := scanner{grep: g, ctx: ctx, matcher: g.pattern.NewMatcher(ctx), reader: readers.Get().(*tree.Reader)}
		defer readers.Put(s.reader)
		var ranges []tree.Range
		for i := taken.Add(1) - 1; i < int64(len(waiting)) && !isDone.Load() && ctx.Err() == nil; i = taken.Add(1) - 1 {
			ranges = candidates.Ranges(ranges[:0], candidates.Positions[i])
			found := s.scan(&files[candidates.Positions[i]], ranges, !isFull.Load())
			mu.Lock()
			for waiting[i] = found; added < len(waiting) && waiting[added] != nil && !isDone.Load(); added++ {
				if waiting[added] != nothing {
					g.add(files[candidates.Positions[added]].Path, waiting[added])
					isFull.Store(g.page.isFull)
					isDone.Store(g.hasEnough())
				}
			}
			mu.Unlock()
		}
	}
	var others conc.WaitGroup
	for range min(runtime.GOMAXPROCS(0)-1, len(waiting)/filesPerWorker) {
		others.Go(work)
	}
	work()
	others.Wait()
}

// A scanner searches one file after another.
type scanner struct {
	*grep
	ctx     context.Context
	matcher *match.Matcher
	reader  *tree.Reader
}

// scan only counts unless the lines are to be shown.
func (s *scanner) scan(file *tree.File, ranges []tree.Range, show bool) *scanned {
	if !file.Type.IsRegular() {
		return nothing
	}
	if s.scope.hides(file.Path) {
		return &scanned{err: errHidden}
	}
	show = show && s.Output == "lines"
	lines := lineCollector{matcher: s.matcher, context: s.ContextLines}
	needsWhole := s.pattern.Multiline || show && s.ContextLines > 0
	var err error
	if !s.pattern.Multiline {
		lines.collect = show && !needsWhole
		err = s.reader.Pieces(file, ranges, func(piece tree.Piece) bool {
			return s.search(&lines, piece) && (!needsWhole || lines.count == 0)
		})
	}
	if needsWhole && (s.pattern.Multiline || lines.count > 0) {
		var text []byte
		text, err = s.reader.Whole(file)
		lines.count, lines.collect = 0, show
		s.search(&lines, tree.Piece{Text: text, Line: 1})
	}
	if lines.count == 0 && err == nil {
		return nothing
	}
	return &scanned{lines.count, lines.lines, err}
}

// search reports whether the rest of the file is still of use.
func (s *scanner) search(lines *lineCollector, piece tree.Piece) (more bool) {
	text := piece.Text
	if s.pattern.NeedsLF && bytes.IndexByte(text, '\r') >= 0 {
		text = bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n"))
	}
	wantsMore := func() bool {
		return s.Output == "count" || s.Output == "files" && lines.count == 0 || s.Output == "lines" && lines.count-maxUnshown <= s.page.limit
	}
	lines.begin(text, piece.Line)
	switch {
	case s.pattern.Multiline:
		for found := range s.matcher.All(text) {
			if lines.add(found); !wantsMore() {
				break
			}
		}
	case lines.collect:
		for _, end := range s.matcher.Lines(text) {
			if lines.add(match.Span{Start: match.LineStart(text, end), End: end}); !wantsMore() {
				break
			}
		}
	default:
		lines.count += len(s.matcher.Lines(text))
	}
	lines.end()
	return wantsMore() && s.ctx.Err() == nil
}
