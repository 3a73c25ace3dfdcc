package fetch

import (
	"flag"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

var (
	pages  = flag.String("pages", "", "HTML files for BenchmarkPages, as globs with commas between them")
	output = flag.String("markdown", "", "a folder to which BenchmarkPages writes what it makes of them")

	pageURL = &url.URL{Scheme: "https", Host: "docs.test", Path: "/guide/page.html"}
)

func BenchmarkPages(b *testing.B) {
	for glob := range strings.SplitSeq(*pages, ",") {
		paths, _ := filepath.Glob(glob)
		for _, path := range paths {
			name := filepath.Base(filepath.Dir(path)) + "-" + filepath.Base(path)
			b.Run(name, func(b *testing.B) {
				source, err := os.ReadFile(path)
				b.SetBytes(int64(len(source)))
				var markdown string
				for b.Loop() {
					markdown, _ = toMarkdown(decode(source, "", true), pageURL)
				}
				if err == nil && *output != "" {
					err = os.WriteFile(filepath.Join(*output, name+".md"), []byte(markdown), 0o644)
				}
				if err != nil {
					b.Fatal(err)
				}
			})
		}
	}
}

// hostileMarkup gives pages of about size bytes, each at a weak spot of parsing or converting.
func hostileMarkup(size int) map[string]string {
	fill := func(piece string) string { return strings.Repeat(piece, size/len(piece)) }
	numbered := func(format string, count int) string {
		var out strings.Builder
		for i := range count {
			fmt.Fprintf(&out, format, i)
		}
		return out.String()
	}
	return map[string]string{
		"deep blocks":        fill("<div>x"),
		"just parseable":     strings.Repeat("<div>", 500) + fill("x</p></li>"),
		"deep lists":         strings.Repeat("<ul><li><blockquote>", 160) + fill("x<br>"),
		"deep tables":        strings.Repeat("<table><tr><td>", 120) + fill("<p>x"),
		"deep article":       strings.Repeat("<div class=post>x, y", 480) + fill("Some words, and more. "),
		"cloned styles":      "<p>" + numbered("<b id=%d>", 400) + fill("<p>x"),
		"adjacent styles":    fill("<b>x</b><i>y</i><code>z</code>"),
		"bold code":          fill("x<b><code>z</code></b>"),
		"split text":         fill("x<!---->y<span>z</span><p hidden></p>"),
		"many attributes":    "<p " + numbered("a%d ", size/8) + ">x",
		"merged attributes":  numbered("<body a%d>", size/14) + "x",
		"spans":              "<table>" + fill("<tr><td colspan=99999 rowspan=99999>x<td>y"),
		"one wide row":       "<table><tr>" + strings.Repeat("<td>x", size/10) + strings.Repeat("<tr><td>y", size/18),
		"text in a table":    "<table>" + fill("x<b>y</b><tr>"),
		"long link":          "<a href=/" + strings.Repeat("x", 1900) + ">" + fill("y<br>"),
		"long base":          "<base href=/" + strings.Repeat("x", 1900) + "/>" + fill("<a href=y>z</a>"),
		"backticks":          "<pre>" + fill("`") + "</pre>",
		"spaces":             "<h1><a href=/x>" + fill("\u00a0") + "x",
		"line breaks":        "<h1>x" + fill("<br>") + "y",
		"list items":         "<ol>" + fill("<li>x"),
		"strays in a list":   "<ul>" + fill("x<p>y</p>"),
		"deep scripts":       fill("<sup>x<button>y"),
		"deep formula":       "<math>" + fill("<mfrac>x"),
		"deep kept lines":    strings.Repeat("<div style=white-space:pre>", 400) + fill("<span style=white-space:pre>x\ny") + "<p>",
		"short paragraphs":   fill("<p>x"),
		"headings and rules": fill("<h2>x<hr></h2>"),
	}
}

// BenchmarkHostile should show the same throughput at both sizes.
func BenchmarkHostile(b *testing.B) {
	for _, size := range []int{200_000, 2_000_000} {
		for name, source := range hostileMarkup(size) {
			b.Run(fmt.Sprint(name, "/", size), func(b *testing.B) {
				b.SetBytes(int64(len(source)))
				for b.Loop() {
					toMarkdown(source, pageURL)
				}
			})
		}
	}
}
