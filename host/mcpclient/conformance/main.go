// Conformance is the client that @modelcontextprotocol/conformance drives. It
// uses the host's pool, and stands in for a user who agrees to everything.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"net/http"
	"os"
	"path/filepath"

	"cinch/host/mcpclient"
	"cinch/internal/config"
	"cinch/internal/effect"
	"cinch/internal/event"
	"cinch/internal/workspace"
)

func main() {
	if err := run(context.Background(), os.Args[len(os.Args)-1]); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, address string) error {
	dir, err := os.MkdirTemp("", "cinch-conformance-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	ws, err := workspace.New(dir)
	if err = errors.Join(err, os.Setenv("XDG_STATE_HOME", dir), os.Setenv("XDG_CACHE_HOME", dir)); err != nil {
		return err
	}
	path := filepath.Join(ws.Dir, "mcp.json")
	loader, err := config.NewLoader(ws, false)
	if err = errors.Join(err, config.AddServer(ctx, ws, path, "peer", config.Definition{URL: address, OAuth: scenarioClient()})); err != nil {
		return err
	}
	servers, err := loader.Servers(path)
	if err != nil {
		return err
	}
	pool := mcpclient.Open(ctx, servers, mcpclient.Options{
		Workspace: ws,
		Ask:       func(context.Context, event.Question) event.Answer { return event.Answer{Accepted: true} },
		Browse: func(page string) {
			if response, err := http.Get(page); err == nil {
				response.Body.Close()
			}
		},
	})
	defer pool.Close()
	if _, err := pool.Prompts(ctx, "peer"); err != nil { // waits for a sign-in, as Open does not
		return err
	}
	return callAll(ctx, pool)
}

// scenarioClient returns the credentials that the scenario has registered.
func scenarioClient() config.OAuth {
	var given struct {
		ID     string `json:"client_id"`
		Secret string `json:"client_secret"`
	}
	_ = json.Unmarshal([]byte(os.Getenv("MCP_CONFORMANCE_CONTEXT")), &given) // most scenarios have none
	client := config.OAuth{ClientID: given.ID, ClientSecret: given.Secret, ClientMetadataURL: "https://conformance-test.local/client-metadata.json"}
	if os.Getenv("MCP_CONFORMANCE_SCENARIO") == "auth/client-credentials-basic" {
		client.GrantType = config.ClientCredentials
	}
	return client
}

func callAll(ctx context.Context, pool *mcpclient.Pool) error {
	for _, tool := range pool.Tools() {
		request := mcpclient.Request{Judge: func(context.Context, []effect.Effect) (*effect.Grant, error) { return nil, nil }}
		if tool.OwnName == "add_numbers" {
			request.Arguments = json.RawMessage(`{"a": 5, "b": 3}`)
		}
		result, err := tool.Call(ctx, request)
		if err != nil {
			return err
		}
		fmt.Println(result.Text)
	}
	return nil
}
