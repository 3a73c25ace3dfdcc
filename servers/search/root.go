package search

import (
	"cmp"
	"context"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"cinch/internal/config"
	"cinch/internal/policy"
	"cinch/internal/workspace"
	"cinch/servers/search/grams"
	"cinch/servers/search/store"
	"cinch/servers/search/tree"
)

const (
	// maxRoots bounds the memory and the watches of a server that many work trees pass through.
	maxRoots        = 16
	defaultCacheMiB = 4096
	// memoryCacheBytes is what an index may take where the cache cannot be written.
	memoryCacheBytes = 256 << 20
	// A pause between searches is long enough for fresh files to settle.
	pause          = 2 * tree.Tick
	maxUpkeepDelay = time.Second
)

// A root is what the server keeps of one folder of a workspace. Nothing in it
// depends on who asks, so all callers share it.
type root struct {
	ws       workspace.Workspace
	dir      string
	tree     *tree.Tree
	grams    *store.Index[*grams.Segment]
	isLoaded atomic.Bool
	// meaning is nil until a search needs it.
	meaning atomic.Pointer[meaning]

	upkeep      chan policy.Guard
	cacheFailed bool
	// life ends when the root is dropped.
	life context.Context
	stop context.CancelFunc
}

// roots has the most recently used last.
var roots struct {
	sync.Mutex
	list []*root
}

func rootAt(ws workspace.Workspace, dir string) *root {
	roots.Lock()
	defer roots.Unlock()
	var r *root
	// Outside git, the workspace root decides which ignore files apply.
	if at := slices.IndexFunc(roots.list, func(r *root) bool { return r.dir == dir && r.ws.RootOf(dir) == ws.RootOf(dir) }); at >= 0 {
		r = roots.list[at]
		roots.list = slices.Delete(roots.list, at, at+1)
	} else {
		r = newRoot(ws, dir)
	}
	if roots.list = append(roots.list, r); len(roots.list) > maxRoots {
		roots.list[0].stop()
		roots.list = slices.Delete(roots.list, 0, 1)
	}
	return r
}

func newRoot(ws workspace.Workspace, dir string) *root {
	ctx, stop := context.WithCancel(context.Background())
	r := &root{ws: ws, dir: dir, tree: tree.New(ws, dir, false), grams: store.New(grams.Format, dir), upkeep: make(chan policy.Guard, 1), life: ctx, stop: stop}
	go r.runUpkeep(ctx)
	return r
}

func (r *root) snapshot(ctx context.Context, detail tree.Detail) *tree.Snapshot {
	defer r.isLoaded.Store(true)
	return r.tree.Snapshot(ctx, detail)
}

// keepUp has the root watched and indexed in the background.
func (r *root) keepUp(guard policy.Guard) {
	if r != nil {
		select {
		case r.upkeep <- guard:
		default:
		}
	}
}

// runUpkeep does nothing for a server that is asked once and then ends. A second
// search shows that watches will pay, while indexing waits for a pause.
func (r *root) runUpkeep(ctx context.Context) {
	defer r.tree.Close()
	for {
		var guard policy.Guard
		select {
		case <-ctx.Done():
			return
		case guard = <-r.upkeep:
		}
		for deadline, isBusy := time.Now().Add(maxUpkeepDelay), true; isBusy && time.Now().Before(deadline); {
			select {
			case guard = <-r.upkeep:
			case <-time.After(pause):
				isBusy = false
			}
			if !r.isLoaded.Load() {
				r.snapshot(ctx, tree.Names)
			}
			r.tree.Watch(ctx)
		}
		r.index(ctx, guard)
	}
}

func (r *root) index(ctx context.Context, guard policy.Guard) {
	latest, job := r.tree.Latest(ctx), store.Job{Hides: guard.Hides}
	if m := r.meaning.Load(); m != nil && m.index.IsBehind(latest, job) {
		<-m.save(r, guard)
	}
	if !r.cacheFailed && r.grams.IsBehind(latest, job) {
		job = r.backgroundJob(guard)
		job.Workers = max(1, runtime.GOMAXPROCS(0)/2)         // nobody waits for it
		r.cacheFailed = r.grams.Save(ctx, r.tree, job) != nil // searches then read what it lacks
	}
}

func (r *root) backgroundJob(guard policy.Guard) store.Job {
	settings, _ := loadSettings(r.ws) // a call reports broken settings
	return store.Job{Hides: guard.Hides, CacheBytes: cacheBytes(settings), MemoryBytes: memoryCacheBytes}
}

func loadSettings(ws workspace.Workspace) (config.Settings, error) {
	loader, err := config.NewLoader(ws, false)
	if err != nil {
		return config.Settings{}, err
	}
	return loader.Settings(config.Model{})
}

func cacheBytes(settings config.Settings) int64 {
	return int64(cmp.Or(settings.Search.CacheMiB, defaultCacheMiB)) << 20
}
