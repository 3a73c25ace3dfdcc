//go:build unix

package changes

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"slices"
	"syscall"
	"testing"
	"time"

	"cinch/internal/effect"
)

var benchTree = flag.String("tree", "", "a tree to measure in, which gains a file meanwhile; the default has 1,000 files")

type cost struct{ wall, cpu time.Duration }

func (c *cost) add(work func()) {
	cpu := func() time.Duration {
		var usage syscall.Rusage
		_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
		return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
	}
	start, used := time.Now(), cpu()
	work()
	c.wall, c.cpu = c.wall+time.Since(start), c.cpu+cpu()-used
}

// BenchmarkCall reports medians of what Begin and end cost together.
func BenchmarkCall(b *testing.B) {
	r := newRig(b, "for d in $(seq 50); do mkdir d$d; for f in $(seq 20); do seq $d$f 3000 >d$d/f$f; done; done;"+repo+"sleep 0.1")
	if *benchTree != "" {
		r = rigIn(b, *benchTree, "s1")
	}
	defer func() { r.recorder.Close() }()
	defer os.Remove(r.path("scratch"))
	call := func(e effect.Effect) (c cost) {
		var end func()
		c.add(func() { end = r.begin("call", e) })
		r.request++
		must(b, os.WriteFile(r.path("scratch"), fmt.Appendf(nil, "%4000d", r.request), 0o666))
		c.add(end)
		return c
	}
	first := call(command())
	measure := func(name string, once func() cost) {
		b.Run(name, func(b *testing.B) {
			var wall, cpu []time.Duration
			for b.Loop() {
				c := once()
				wall, cpu = append(wall, c.wall), append(cpu, c.cpu)
			}
			median := func(times []time.Duration) float64 { return float64(slices.Sorted(slices.Values(times))[len(times)/2]) }
			b.ReportMetric(median(wall), "ns/op")
			b.ReportMetric(median(cpu), "cpu-ns/op")
			b.ReportMetric(first.wall.Seconds(), "first-s")
			b.ReportMetric(first.cpu.Seconds(), "first-cpu-s")
		})
	}
	measure("edit", func() cost { return call(r.write("scratch", effect.Edit)) })
	measure("command", func() cost { return call(command()) })
	measure("new-session", func() cost {
		r.recorder.Close()
		r.options.Session = fmt.Sprint("s", r.request)
		r.recorder = NewRecorder(r.options)
		return call(command())
	})
}

func BenchmarkLatest(b *testing.B) {
	r := newRig(b, repo)
	r.run("echo x >a")
	data, err := os.ReadFile(ledger("s1").path())
	must(b, err)
	for i := range 5000 {
		path, then := ledger(fmt.Sprint("old", i)).path(), time.Now().Add(-time.Duration(i+1)*time.Minute)
		must(b, errors.Join(os.WriteFile(path, data, 0o600), os.Chtimes(path, then, then)))
	}
	for name, action := range map[string]Action{"found": Undo, "none": Redo} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				r.latest(action)
			}
		})
	}
}
