// Command grepspeed times grep_search and file_search beside ripgrep, and fails if
// they count different results. It briefly adds a file to the tree.
//
//	go run ./evals/grepspeed TREE [QUERIES.json]
package main

import (
	"context"
	_ "embed"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"time"

	"cinch/evals/internal/rig"
)

//go:embed queries.json
var defaultQueries []byte

var (
	binary = flag.String("server", "bin/cinch-search", "the binary to time")
	runs   = flag.Int("runs", 5, "how often each side answers each query")
)

type query struct {
	Group, Query            string
	IsRegexp, CaseSensitive bool
}

type bench struct {
	ctx         context.Context
	root, cache string
	differs     bool
}

func main() {
	if flag.Parse(); flag.NArg() == 0 {
		rig.Must(0, errors.New("usage: grepspeed TREE [QUERIES.json]"))
	}
	listed, queries := defaultQueries, []query(nil)
	if flag.NArg() > 1 {
		listed = rig.Must(os.ReadFile(flag.Arg(1)))
	}
	rig.Must(0, json.Unmarshal(listed, &queries))
	b := &bench{ctx: context.Background(), root: flag.Arg(0), cache: rig.Must(os.MkdirTemp("", "grepspeed"))}
	b.run(queries)
	if os.RemoveAll(b.cache); b.differs {
		os.Exit(1)
	}
}

func (b *bench) run(queries []query) {
	fmt.Printf("%-58s %9s %9s %7s %9s\n", "", "cinch ms", "rg ms", "speedup", "results")
	b.compare("no index: start to first answer", queries[0], nil, nil)
	server := b.start()
	b.ask(server, queries[0])
	fmt.Printf("index built in the background after %.1f s, with at most %d MiB\n", b.awaitIndex(), server.PeakMiB())
	server.Close()
	b.compare("index on disk: start to first answer", queries[0], nil, nil)

	server = b.start()
	defer server.Close()
	b.ask(server, queries[0])
	time.Sleep(3 * time.Second) // it takes its watches meanwhile
	scratch := filepath.Join(b.root, "grepspeed.txt")
	defer os.Remove(scratch)
	for _, group := range []string{"selective", "exhaustive", "files"} {
		b.compareGroup(group, group, queries, server, nil)
	}
	b.compareGroup("selective, after an edit", "selective", queries, server, func(q query) {
		rig.Must(0, os.WriteFile(scratch+"~", []byte(q.Query+"\n"), 0o644))
		rig.Must(0, os.Rename(scratch+"~", scratch))
	})
	fmt.Printf("serving took at most %d MiB\n", server.PeakMiB())
}

func (b *bench) start() *rig.Server { return rig.Must(rig.Start(b.ctx, *binary, b.root, b.cache)) }

// awaitIndex returns the seconds until the cache last grew.
func (b *bench) awaitIndex() float64 {
	began, grew, segments := time.Now(), time.Now(), 0
	for ; time.Since(grew) < 5*time.Second; time.Sleep(50 * time.Millisecond) {
		if found, _ := filepath.Glob(filepath.Join(b.cache, "cinch", "search", "*", "*.segment")); len(found) != segments {
			grew, segments = time.Now(), len(found)
		}
	}
	return grew.Sub(began).Seconds()
}

func (b *bench) compareGroup(title, group string, queries []query, server *rig.Server, edit func(query)) {
	var logs, count float64
	for _, q := range queries {
		if q.Group == group {
			logs, count = logs+math.Log(b.compare("  "+q.Query, q, server, edit)), count+1
		}
	}
	fmt.Printf("%-78s %7.1f\n", title+", geometric mean", math.Exp(logs/count))
}

// compare lets the two sides take turns. Without a server, each turn starts one.
func (b *bench) compare(title string, q query, server *rig.Server, edit func(query)) (speedup float64) {
	var ours, theirs []float64
	var got, want int
	for range *runs {
		if edit != nil {
			edit(q)
		}
		s := server
		ours = append(ours, rig.Milliseconds(func() {
			if s == nil {
				s = b.start()
			}
			got = b.ask(s, q)
		}))
		if server == nil {
			s.Close()
		}
		theirs = append(theirs, rig.Milliseconds(func() { want = b.askRipgrep(q) }))
	}
	speedup = rig.Median(theirs) / rig.Median(ours)
	fmt.Printf("%-58s %9.1f %9.1f %7.1f %9d\n", title, rig.Median(ours), rig.Median(theirs), speedup, got)
	if got != want {
		b.differs = true
		fmt.Printf("    but ripgrep has %d results\n", want)
	}
	return speedup
}

var totalInRemark = regexp.MustCompile(`(?m)^\[.*(?:hold (\d+) matching lines|of (\d+) files are shown)`)

// ask returns the number of matching lines or files. Counting makes both sides
// find every match, however few a result could show.
func (b *bench) ask(server *rig.Server, q query) int {
	tool := "grep_search"
	if q.Group == "files" {
		tool = "file_search"
	}
	text := rig.Must(server.Call(b.ctx, tool, map[string]any{"query": q.Query, "isRegexp": q.IsRegexp, "caseSensitive": q.CaseSensitive, "output": "count"}))
	if found := totalInRemark.FindStringSubmatch(text); found != nil {
		return rig.Must(strconv.Atoi(found[1] + found[2]))
	}
	return total(text, q)
}

func (b *bench) askRipgrep(q query) int {
	args := []string{"--no-config", "--hidden", "--no-require-git", "--no-ignore-dot"}
	switch {
	case q.Group == "files":
		args = append(args, "--files", "-g", q.Query)
	case q.IsRegexp:
		args = append(args, "-c", "-e", q.Query)
	default:
		args = append(args, "-c", "-F", "-e", q.Query)
	}
	if !q.CaseSensitive {
		args = append(args, "-i")
	}
	// cinch does not read keys, and the Linux tree has one.
	cmd := exec.CommandContext(b.ctx, "rg", append(args, "-g", "!.git", "-g", "!*.pem", ".")...)
	cmd.Dir = b.root
	out, err := cmd.Output()
	if cmd.ProcessState.ExitCode() != 1 { // which means no match
		rig.Must(0, err)
	}
	return total(string(out), q)
}

func total(text string, q query) (sum int) {
	for line := range strings.Lines(text) {
		switch {
		case line[0] == '[':
		case q.Group == "files":
			sum++
		default:
			sum += rig.Must(strconv.Atoi(strings.TrimSpace(line[strings.LastIndexByte(line, ':')+1:])))
		}
	}
	return sum
}
