// Package job is what the workflow's three jobs run: accept, work and publish. Each reads
// the request from the event's file, so none has to believe another about it.
package job

import (
	"cmp"
	"context"
	"embed"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"text/template"
	"time"

	"github.com/spf13/cobra"

	"cinch/internal/cli"
)

// Command holds the workflow's steps.
func Command() *cobra.Command {
	var limit time.Duration
	worker := step("work [-- FLAGS]", "Run the agent, and save its changes as a patch", func(ctx context.Context, r request, flags []string) error {
		return work(ctx, r, limit, flags)
	})
	worker.Args = cobra.ArbitraryArgs
	worker.Flags().DurationVar(&limit, "time", 45*time.Minute, "stop the agent after this long, and keep what it has done")
	cmd := &cobra.Command{Use: "job", Short: "The steps of the workflow", Hidden: true}
	cmd.AddCommand(
		step("accept", "Decide whether a maintainer has asked", func(ctx context.Context, r request, _ []string) error { return accept(ctx, r) }),
		worker,
		step("publish", "Push the patch, open the pull request and report", func(ctx context.Context, r request, _ []string) error { return publish(ctx, r) }))
	return cmd
}

func step(use, summary string, run func(context.Context, request, []string) error) *cobra.Command {
	return &cobra.Command{
		Use: use, Short: summary, Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, args []string) error {
			r, err := readRequest()
			if err == nil {
				err = run(cmd.Context(), r, args)
			}
			if err != nil {
				return errors.New(inert(err.Error()))
			}
			return nil
		},
	}
}

// Branch names the branch to which a run pushes. A repeated run gets a new one.
func Branch(run int64, attempt int) string {
	if attempt > 1 {
		return fmt.Sprintf("cinch/run-%d-%d", run, attempt)
	}
	return fmt.Sprintf("cinch/run-%d", run)
}

func ownBranch() string {
	run, _ := strconv.ParseInt(os.Getenv("GITHUB_RUN_ID"), 10, 64)
	attempt, _ := strconv.Atoi(os.Getenv("GITHUB_RUN_ATTEMPT"))
	return Branch(run, attempt)
}

func repositoryURL() string {
	return os.Getenv("GITHUB_SERVER_URL") + "/" + os.Getenv("GITHUB_REPOSITORY")
}

// temporary is a path in the folder that the runner empties for each job.
func temporary(names ...string) string {
	return filepath.Join(append([]string{os.Getenv("RUNNER_TEMP")}, names...)...)
}

// say writes a line of the job's output.
func say(format string, args ...any) { cli.Notice(inert(fmt.Sprintf(format, args...))) }

// appendTo adds to one of the files that the runner names in a variable.
func appendTo(variable, text string) error {
	file, err := os.OpenFile(os.Getenv(variable), os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return fmt.Errorf("%s: %w", variable, err)
	}
	_, err = file.WriteString(text)
	return cmp.Or(err, file.Close())
}

//go:embed text
var texts embed.FS

// render fills one of the files in text/.
func render(name string, data any) string {
	var out strings.Builder
	all := template.Must(template.New("").Funcs(template.FuncMap{"fenced": fenced}).ParseFS(texts, "text/*"))
	if err := all.ExecuteTemplate(&out, name, data); err != nil {
		panic(err)
	}
	return strings.TrimSpace(out.String()) + "\n"
}
