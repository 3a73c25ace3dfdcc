package search

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"sync"

	"github.com/spf13/cobra"

	"cinch/internal/workspace"
	"cinch/internal/xdg"
	"cinch/servers/search/model2vec"
)

const (
	defaultModel = "minishlab/potion-code-16M"
	defaultHub   = "https://huggingface.co"
)

func pulledModelFolder() string { return filepath.Join(xdg.Cache(), "model") }

func pullCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "pull-model [NAME]",
		Short: "Download the embedding model for semantic_search",
		Long: "Download a model2vec model from Hugging Face, or from the mirror that HF_ENDPOINT names.\n" +
			"It replaces the one pulled before. NAME is " + defaultModel + " by default.",
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			name := append(args, defaultModel)[0]
			hub := model2vec.Hub{
				URL:      cmp.Or(os.Getenv("HF_ENDPOINT"), defaultHub),
				Progress: func(file string, size int64) io.Writer { return newBar(file, size) },
			}
			if err := hub.Pull(cmd.Context(), name, pulledModelFolder()); err != nil {
				return err
			}
			fmt.Printf("%s is in %s, and matches its checksums.\n", name, pulledModelFolder())
			return nil
		},
	}
}

// models holds what has been loaded, by folder.
var models = struct {
	sync.Mutex
	byFolder map[string]loadedModel
}{byFolder: map[string]loadedModel{}}

type loadedModel struct {
	version string
	model   *model2vec.Model
	err     error
}

// currentModel returns the one that the settings name, or else the pulled one. It
// returns nil and no error if there is neither.
func currentModel(ws workspace.Workspace) (*model2vec.Model, error) {
	settings, err := loadSettings(ws)
	if err != nil {
		return nil, err
	}
	dir := ws.Locate(ws.Dir, xdg.ExpandHome(cmp.Or(settings.Search.Model, pulledModelFolder()))).Real
	version := model2vec.Version(dir)
	if version == "" && settings.Search.Model == "" {
		return nil, nil
	}
	models.Lock()
	defer models.Unlock()
	loaded := models.byFolder[dir]
	if loaded.model == nil || loaded.version != version {
		loaded.version = version
		loaded.model, loaded.err = model2vec.Load(dir)
		models.byFolder[dir] = loaded
	}
	if loaded.err != nil {
		return nil, fmt.Errorf("the embedding model in %s cannot be used: %w", dir, loaded.err)
	}
	return loaded.model, nil
}
