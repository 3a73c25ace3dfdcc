package fetch

import (
	"flag"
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
