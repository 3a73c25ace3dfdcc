package host

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"cinch/host/mcpclient"
	"cinch/internal/cli"
	"cinch/internal/config"
)

// The states of entries that the pool is not given.
const (
	stateDisabled  mcpclient.State = "disabled"
	stateUntrusted mcpclient.State = "untrusted"
)

// A serverReport is one entry of 'cinch mcp list'.
type serverReport struct {
	mcpclient.Status
	Resources []mcpclient.Resource   `json:"resources,omitzero"`
	Prompts   []mcpclient.PromptSpec `json:"prompts,omitzero"`
}

type listFlags struct {
	serverFlags
	pool                              mcpclient.Options
	asJSON, tools, resources, prompts bool
}

func mcpListCommand() *cobra.Command {
	var f listFlags
	cmd := &cobra.Command{
		Use:     "list [NAME]...",
		Aliases: []string{"ls"},
		Short:   "Start the servers, and show the state of each",
		RunE: func(cmd *cobra.Command, names []string) error {
			reports, err := f.gather(cmd.Context(), names)
			if err != nil {
				return err
			}
			if f.asJSON {
				return cli.PrintJSON(reports)
			}
			return f.print(reports)
		},
	}
	flags := cmd.Flags()
	flags.BoolVar(&f.asJSON, "json", false, "print a JSON array")
	flags.BoolVar(&f.tools, "tools", false, "name each server's tools")
	flags.BoolVar(&f.resources, "resources", false, "list each server's resources")
	flags.BoolVar(&f.prompts, "prompts", false, "list each server's prompts")
	flags.BoolVar(&f.pool.UseCache, "cached", false, "do not start a server whose tools are cached")
	flags.DurationVar(&f.pool.Wait, "wait", mcpclient.CheckWait, "wait at most `TIME` for a server")
	f.register(flags)
	return cmd
}

func (f *listFlags) gather(ctx context.Context, names []string) ([]serverReport, error) {
	l, err := f.load()
	if err != nil {
		return nil, err
	}
	isUnwanted := func(name string) bool { return len(names) > 0 && !slices.Contains(names, name) }
	for _, name := range names {
		if _, err := l.find(name); errors.As(err, new(cli.Exit)) {
			return nil, err
		}
	}
	f.pool.Workspace = l.ws
	pool := mcpclient.Open(ctx, slices.DeleteFunc(l.servers, func(s config.Server) bool { return isUnwanted(s.Name) }), f.pool)
	defer pool.Close()
	reports := []serverReport{}
	for _, status := range pool.Statuses() {
		reports = append(reports, f.report(ctx, pool, status))
	}
	for _, s := range l.loader.Inactive {
		status := mcpclient.Status{Name: s.Name, State: stateDisabled, Source: s.Source, Target: s.Target, Tools: []string{}}
		if s.Untrusted != "" {
			status.State, status.Error = stateUntrusted, s.Untrusted
		}
		if !isUnwanted(s.Name) {
			reports = append(reports, serverReport{Status: status})
		}
	}
	for i := range reports {
		if source := reports[i].Source; l.ws.Contains(source) {
			reports[i].Source = l.ws.Name(source)
		}
	}
	return reports, nil
}

func (f *listFlags) report(ctx context.Context, pool *mcpclient.Pool, status mcpclient.Status) serverReport {
	r := serverReport{Status: status}
	if status.State == mcpclient.Starting {
		r.Error = fmt.Sprintf("it gave no tools within %v; give it longer with --wait", f.pool.Wait)
	}
	var err error
	if f.resources && r.Error == "" {
		r.Resources, err = pool.Resources(ctx, r.Name)
	}
	if f.prompts && r.Error == "" && err == nil {
		r.Prompts, err = pool.Prompts(ctx, r.Name)
	}
	if err != nil {
		r.Error = err.Error()
	}
	return r
}

// print aligns the servers' lines first, and then puts the details between them.
func (f *listFlags) print(reports []serverReport) error {
	var aligned strings.Builder
	table := tabwriter.NewWriter(&aligned, 0, 0, 2, ' ', 0)
	for _, r := range reports {
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\n", cell(r.Name), r.State, cli.Count(len(r.Tools), "tool"), cell(r.Target), cell(r.Source))
	}
	if err := table.Flush(); err != nil {
		return err
	}
	var out strings.Builder
	for i, line := range slices.Collect(strings.Lines(aligned.String())) {
		out.WriteString(line)
		for _, detail := range f.details(reports[i]) {
			out.WriteString("  " + cell(detail) + "\n")
		}
	}
	_, err := fmt.Print(out.String())
	return err
}

func cell(text string) string { return cli.Printable(strings.Join(strings.Fields(text), " ")) }

func (f *listFlags) details(r serverReport) (lines []string) {
	if r.Error != "" {
		lines = append(lines, r.Error)
	}
	if f.tools {
		for _, tool := range r.Tools {
			lines = append(lines, "tool "+tool)
		}
	}
	for _, resource := range r.Resources {
		lines = append(lines, fmt.Sprintf("resource %s (%s)", resource.URI, resource.Name))
	}
	for _, prompt := range r.Prompts {
		line := "prompt " + prompt.Name
		for _, argument := range prompt.Arguments {
			if argument.Required {
				line += " " + argument.Name + "=..."
			} else {
				line += " [" + argument.Name + "=...]"
			}
		}
		lines = append(lines, line)
	}
	return lines
}
