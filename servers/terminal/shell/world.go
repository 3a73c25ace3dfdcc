package shell

import (
	"maps"
	"slices"
)

// maxWorlds bounds the states followed at once.
const maxWorlds = 16

// A world is one state that the shell may be in. Worlds are never changed.
type world struct {
	// dir is the shell's logical folder; if lost, only the last one known.
	dir  string
	lost bool
	// vars holds the variables that the script has set. nil is a value that is not known.
	vars map[string]*string
}

func (w *world) with(name string, value *string) *world {
	next := &world{w.dir, w.lost, map[string]*string{}}
	maps.Copy(next.vars, w.vars)
	next.vars[name] = value
	return next
}

func (w *world) in(dir string) *world { return &world{dir, false, w.vars} }

// forgetful is the world after something that may have set any variable.
func (w *world) forgetful() *world {
	next := &world{w.dir, w.lost, map[string]*string{}}
	for name := range w.vars {
		next.vars[name] = nil
	}
	return next
}

// unknowable is the world after something that may have done anything.
func (w *world) unknowable() *world {
	next := w.forgetful()
	next.lost = true
	return next
}

func (w *world) equal(other *world) bool {
	return w == other || w.dir == other.dir && w.lost == other.lost &&
		maps.EqualFunc(w.vars, other.vars, func(a, b *string) bool { return a == b || a != nil && b != nil && *a == *b })
}

// union joins the outcomes of several branches.
func union(lists ...[]*world) (worlds []*world) {
	for _, w := range slices.Concat(lists...) {
		if !slices.ContainsFunc(worlds, w.equal) {
			worlds = append(worlds, w)
		}
	}
	if len(worlds) > maxWorlds {
		return []*world{blur(worlds)}
	}
	return worlds
}

// blur returns one world that stands for all the given ones.
func blur(worlds []*world) *world {
	blurred := worlds[0].forgetful()
	for _, w := range worlds {
		blurred.lost = blurred.lost || w.lost || w.dir != blurred.dir
		for name := range w.vars {
			blurred.vars[name] = nil
		}
	}
	return blurred
}

// orElse makes sure that code which seems unreachable is still examined.
func orElse(worlds, fallback []*world) []*world {
	if len(worlds) == 0 {
		return fallback
	}
	return worlds
}

// An outcome is the states after a statement, by whether it succeeded.
type outcome struct{ ok, failed []*world }

func either(worlds ...*world) outcome { return outcome{worlds, worlds} }

func (o outcome) all() []*world { return union(o.ok, o.failed) }

func (o outcome) join(other outcome) outcome {
	return outcome{union(o.ok, other.ok), union(o.failed, other.failed)}
}
