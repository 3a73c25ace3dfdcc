//go:build unix

package changes

import (
	"flag"
	"fmt"
	"os"
	"slices"
	"testing"
	"time"

	"cinch/internal/effect"
)

var benchTree = flag.String("tree", "", "a tree to measure in, which gains a file meanwhile; the default has 1,000 files")

// BenchmarkCall reports medians of what Begin and end cost together.
func BenchmarkCall(b *testing.B) {
	r := newRig(b, "for d in $(seq 50); do mkdir d$d; for f in $(seq 20); do seq $d$f 3000 >d$d/f$f; done; done;"+repo+"sleep 0.1")
	if *benchTree != "" {
		r = rigIn(b, *benchTree, "s1")
	}
	defer func() { r.recorder.Close() }()
	defer os.Remove(r.path("scratch"))
	call := func(e effect.Effect) time.Duration {
		start := time.Now()
		end := r.begin("call", e)
		spent := time.Since(start)
		r.request++
		must(b, os.WriteFile(r.path("scratch"), fmt.Appendf(nil, "%4000d", r.request), 0o666))
		start = time.Now()
		end()
		return spent + time.Since(start)
	}
	first := call(command())
	measure := func(name string, once func() time.Duration) {
		b.Run(name, func(b *testing.B) {
			var times []time.Duration
			for b.Loop() {
				times = append(times, once())
			}
			slices.Sort(times)
			b.ReportMetric(float64(times[len(times)/2]), "ns/op")
			b.ReportMetric(first.Seconds()*1000, "first-ms")
		})
	}
	measure("edit", func() time.Duration { return call(r.write("scratch", effect.Edit)) })
	measure("command", func() time.Duration { return call(command()) })
	measure("new-session", func() time.Duration {
		r.recorder.Close()
		r.options.Session = fmt.Sprint("s", r.request)
		r.recorder = NewRecorder(r.options)
		return call(command())
	})
}
