package search

import (
	"context"
	"fmt"
	"os"
	"time"

	"github.com/schollz/progressbar/v3"
	"github.com/spf13/cobra"
	"golang.org/x/term"

	"cinch/internal/cli"
	"cinch/internal/policy"
	"cinch/internal/workspace"
	"cinch/servers/search/grams"
	"cinch/servers/search/semantic"
	"cinch/servers/search/store"
	"cinch/servers/search/tree"
)

func indexCommand() *cobra.Command {
	var roots []string
	var withMeaning bool
	cmd := &cobra.Command{
		Use:   "index [DIR]...",
		Short: "Index a workspace ahead of time; a server would do it in the background",
		RunE: func(cmd *cobra.Command, dirs []string) error {
			ws, err := workspace.At(".")
			if dirs = append(roots, dirs...); len(dirs) > 0 {
				ws, err = workspace.New(dirs...)
			}
			if err != nil {
				return cli.Usagef("%w", err)
			}
			if len(ws.Roots) == 0 {
				return cli.Usagef("the home and root folders are not workspaces; name a project's folder")
			}
			return indexWorkspace(cmd.Context(), ws, withMeaning)
		},
	}
	cmd.Flags().StringArrayVar(&roots, "root", nil, "index `DIR`, like an argument (repeatable)")
	cmd.Flags().BoolVar(&withMeaning, "semantic", false, "also index for semantic_search and symbol_search, which takes several times as long")
	return cmd
}

func indexWorkspace(ctx context.Context, ws workspace.Workspace, withMeaning bool) error {
	settings, err := loadSettings(ws)
	if err != nil {
		return err
	}
	job := store.Job{Hides: policy.NewGuard(ws, settings.Policy.Guarded()).Hides, CacheBytes: cacheBytes(settings)}
	for _, dir := range ws.Trees() {
		files := tree.New(ws, dir, false)
		fmt.Printf("%s: %s\n", cli.Printable(dir), cli.Count(len(files.Latest(ctx).Files), "file"))
		if err := save(ctx, "text", store.New(grams.Format, dir), files, job); err != nil {
			return err
		}
		if !withMeaning {
			continue
		}
		model, err := currentModel(ws)
		if err == nil {
			err = save(ctx, "meaning and symbols", store.New(semantic.Format(dir, model), dir), files, job)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func save[S any](ctx context.Context, what string, index *store.Index[S], files *tree.Tree, job store.Job) error {
	began, bar := time.Now(), newBar(what, 1)
	job.Progress = func(done, total int64) {
		bar.ChangeMax64(total)
		_ = bar.Set64(done)
	}
	job.Waiting = func() { fmt.Printf("  %s: waiting for a server that is indexing it\n", what) }
	var err error
	if index.IsBehind(files.Latest(ctx), job) {
		err = index.Save(ctx, files, job)
	}
	_ = bar.Clear()
	switch size := index.SavedBytes(); {
	case err == store.ErrFull:
		return fmt.Errorf("%w, %d MiB; raise search.cacheMiB in settings.json", err, job.CacheBytes>>20)
	case err != nil:
		return fmt.Errorf("cannot write the index in %s: %w", store.Folder(), workspace.Cause(err))
	case size == 0:
		fmt.Printf("  %s: small enough to need no index\n", what)
	default:
		fmt.Printf("  %s: %.1f MiB, up to date after %.1f s\n", what, float64(size)/(1<<20), time.Since(began).Seconds())
	}
	return nil
}

// newBar draws only on a terminal.
func newBar(what string, total int64) *progressbar.ProgressBar {
	return progressbar.NewOptions64(total,
		progressbar.OptionSetWriter(os.Stderr), progressbar.OptionSetVisibility(term.IsTerminal(int(os.Stderr.Fd()))),
		progressbar.OptionSetDescription("  "+what), progressbar.OptionThrottle(100*time.Millisecond), progressbar.OptionClearOnFinish())
}
