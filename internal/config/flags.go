package config

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"cinch/internal/cli"
	"cinch/internal/policy"
	"cinch/internal/workspace"
)

// PolicyFlags are the permission flags that the host and the servers share.
type PolicyFlags struct {
	Roots       []string
	Level       string
	ReadOnly    bool
	Sandbox     bool
	Allow, Deny []string

	levels []policy.Level
}

// Register declares the flags. Besides the default level, the others are accepted.
func (f *PolicyFlags) Register(flags *pflag.FlagSet, levelHelp string, others ...policy.Level) {
	f.levels = append([]policy.Level{policy.Default}, others...)
	flags.StringArrayVar(&f.Roots, "root", nil, "make `DIR` the workspace, and keep the file tools inside it (repeatable)")
	flags.StringVar(&f.Level, "permission", string(policy.Default), "`LEVEL`: default; "+levelHelp)
	flags.BoolVar(&f.ReadOnly, "read-only", false, "hide the editing tools; refuse commands that are neither known reads nor allowed")
	flags.BoolVar(&f.Sandbox, "sandbox", false, "run commands unasked, confined to the workspace and without network (Linux)")
	flags.StringArrayVar(&f.Allow, "allow", nil, "allow what `RULE` matches: 'exec:go test', read:GLOB, write:GLOB, network:HOST, tool:NAME (repeatable)")
	flags.StringArrayVar(&f.Deny, "deny", nil, "refuse what `RULE` matches, at every permission level (repeatable)")
}

// Apply adds the flags to a policy. Its errors are usage errors.
func (f *PolicyFlags) Apply(p policy.Policy) (policy.Policy, error) {
	if p.Level = policy.Level(f.Level); !slices.Contains(f.levels, p.Level) {
		return p, cli.Usagef("--permission must be %s, not %q", strings.ReplaceAll(strings.Trim(fmt.Sprint(f.levels), "[]"), " ", " or "), f.Level)
	} else if p.Level == policy.Autopilot {
		p.Level = policy.Bypass
	}
	p.ReadOnly, p.Sandbox = f.ReadOnly, p.Sandbox || f.Sandbox
	deny, err := policy.ParseRules(policy.Deny, "--deny", f.Deny)
	if err != nil {
		return p, cli.Usagef("--deny: %w", err)
	}
	allow, err := policy.ParseRules(policy.Allow, "--allow", f.Allow)
	if err != nil {
		return p, cli.Usagef("--allow: %w", err)
	}
	return p.With(deny...).With(allow...), nil
}

// Args spells the flags out for a host that is to work under them, in ws. The level
// is left out: it says what this process's client does.
func (f *PolicyFlags) Args(ws workspace.Workspace) []string {
	var args, roots []string
	if len(ws.Roots) > 1 || len(ws.Fence) > 0 {
		roots = ws.Roots
	}
	for _, flag := range []struct {
		name   string
		values []string
	}{{"root", roots}, {"allow", f.Allow}, {"deny", f.Deny}} {
		for _, value := range flag.values {
			args = append(args, "--"+flag.name+"="+value)
		}
	}
	if f.ReadOnly {
		args = append(args, "--read-only")
	}
	if f.Sandbox {
		args = append(args, "--sandbox")
	}
	return args
}
