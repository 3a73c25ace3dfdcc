package fetch

import (
	"fmt"
	"strings"
	"testing"
	"unicode/utf8"

	"pgregory.net/rapid"

	"cinch/internal/seeded"
)

var conversions = map[string]string{
	`<title>A &amp; B</title><p>Vec&lt;T&gt; a_b * <b>c</b><strong>d</strong> x<sup>2</sup> <s>old</s>`:   "# A & B\n\nVec<T> a_b * **cd** x^2 ~~old~~",
	`<title>T</title><h1>One<a href="#one">¶</a></h1><h2><button>Why?</button></h2><button>Copy</button>`: "# One\n\n## Why?",

	`<a href="../a(1)?b=c/d+e"><code>x</code></a> <a href="page.html#y">y</a> <a href="javascript:z()">z</a>`:   "[`x`](https://docs.test/a%281%29?b=c/d+e) y z",
	`<base href="//cdn.test/v2/"><a href=a><h3>Card</h3><p>More</p></a><img src=i.png alt=Plot><img src=j.png>`: "### [Card](https://cdn.test/v2/a)\n\nMore\n\n![Plot](https://cdn.test/v2/i.png)",

	"<pre><code class=language-go><span class=lineno>1</span>if a &lt; <b>b</b> {  \n\n\n\t```\n}</code><button>Copy</button></pre>": "````go\nif a < b {  \n\n\n\t```\n}\n````",
	`<div class=highlight-python><div><pre><div>a</div><div>b<br>c</div></pre></div></div>`:                                          "```python\na\nb\nc\n```",
	"<ol start=3><li>a<pre>b\nc</pre><li>d<ul><li>e</ul></ol>":                                                                       "3. a\n\n   ```\n   b\n   c\n   ```\n4. d\n\n   - e",

	`<table><tr><th>a<th colspan=2>b<tr><td rowspan=2>c<td><code>d|e</code><td><ul><li>f<li>g</ul><tr><td>h<td>i</table>`: "| a | b |  |\n|---|---|---|\n| c | `d\\|e` | - f<br>- g |\n|  | h | i |",
	`<table><tr><td>a<td><h2>b</h2>c</table><dl><dt>d<dd>e</dl>`:                                                          "a\n\n## b\n\nc\n\nd\n\ne",

	`a<script>"</p>"</script><svg><title>b</title><style/></svg><p hidden>c<p style="display: none">d<div role=tabpanel hidden>e</div>`: "a\n\ne",
	`<svg><text>a<p>b<noscript><p>c</noscript>`:       "b\n\nc",
	`<p><span aria-hidden=true>a<p>b <embed hidden>c`: "b c",
}

func TestConversion(t *testing.T) {
	for source, want := range conversions {
		if got, _ := toMarkdown(source, pageURL); got != want {
			t.Errorf("%s\ngot  %q\nwant %q", source, got, want)
		}
	}
}

func TestMainContent(t *testing.T) {
	prose := strings.Repeat("<p>The story goes on, at some length, and with a comma or two in each of its sentences.</p>", 12)
	links := strings.Repeat(`<li><a href="/m">The module of the day</a>`, 80)
	for source, parts := range map[string][]string{
		"<header>Site</header><nav>" + links + "</nav><main><h1>Title</h1>" + prose + "<aside>Note</aside></main><footer>Legal</footer>":                {"# Title", "Note", "NOT Site", "NOT module", "NOT Legal"},
		"<div class=menu><a href=/>Home</a></div><div>" + prose + "<ul><li><a href=/a>See also</a></ul>" + prose + "</div><div class=sidebar>Buy</div>": {"story", "See also", "NOT Home", "NOT Buy"},
		"<div>" + prose + "</div><ul class=sidebar>" + links + "</ul>":                                                                                  {"story", "module"},
		"<div>" + prose + "</div><div class=extra><pre>code</pre></div>":                                                                                {"story", "code"},
		"<div>" + prose + "</div><div class=comments>An answer" + prose + "</div>":                                                                      {"An answer"},
		"<h1>Index</h1><nav>" + links + "</nav>":                                                                                                        {"module"},
		"<main>" + prose + "<nav>" + links + "</nav></main>":                                                                                            {"module"},
		"<main>Loading</main><div>" + prose + "</div>":                                                                                                  {"story"},
		strings.Repeat("<div>", 5000) + "<a href=/a>deep</a>":                                                                                           {"[deep](https://docs.test/a)"},
		strings.Repeat("<blockquote>", 100) + "deep<p>down" + strings.Repeat("</blockquote>", 100):                                                      {"deep down"},
	} {
		markdown, _ := toMarkdown(source, pageURL)
		holds(t, markdown, parts...)
	}
}

func TestHostileMarkupStaysSmall(t *testing.T) {
	for name, source := range hostileMarkup(20_000) {
		if markdown, _ := toMarkdown(source, pageURL); markdown == "" || len(markdown) > 10*len(source) && !strings.HasPrefix(name, "long") {
			t.Errorf("%s: %d bytes became %d", name, len(source), len(markdown))
		}
	}
}

func TestNoWordIsLost(t *testing.T) {
	var pieces []string
	for tag := range strings.FieldsSeq("p div b i code pre ul ol li table tr td th caption h2 blockquote a span dl dd br hr") {
		pieces = append(pieces, "<"+tag+" href=/>", "</"+tag+">", "word ")
	}
	seeded.Check(t, func(t *rapid.T) {
		source := "<main><pre>code</pre>" + seeded.Join(pieces, 0, 40).Draw(t, "source") + "<pre>code</pre>"
		if markdown, _ := toMarkdown(source, pageURL); strings.Count(markdown, "word") != strings.Count(source, "word") {
			t.Fatalf("got %q", markdown)
		}
	})
}

func FuzzMarkdown(f *testing.F) {
	for source := range conversions {
		f.Add(source, "a b")
	}
	f.Fuzz(func(t *testing.T, source, query string) {
		markdown, _ := toMarkdown(decode([]byte(source), "", true), pageURL)
		if shown, _ := choose(markdown, fetchArgs{Query: query}, 100); !utf8.ValidString(shown) || len(shown) > 100 {
			t.Errorf("got %q", shown)
		}
	})
}

func TestPartsMakeTheWhole(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		text := seeded.Join([]string{"word", " ", "\n", "\n\n", "é", "日本語"}, 1, 300).Draw(t, "text")
		room := rapid.IntRange(8, 100).Draw(t, "room")
		var whole string
		for len(whole) < len(text) {
			shown, remark := choose(text, fetchArgs{Offset: len(whole)}, room)
			whole += shown
			if shown == "" || len(shown) > room || !utf8.ValidString(shown) || strings.Contains(remark, fmt.Sprint("offset=", len(whole))) != (len(whole) < len(text)) {
				t.Fatalf("got %q %s", shown, remark)
			}
		}
		if whole != text {
			t.Fatalf("got %q", whole)
		}
	})
}

func TestExcerpts(t *testing.T) {
	filler := strings.Repeat("## Other\n\nHow to do the [usual](https://docs.test/retry) thing.\n\n", 200)
	text := "# Manual\n\n" + filler + "## Client\n\n```sh\n# a comment\n```\n\n### Limits\n\nIt retries twice.\n\n" + filler + "## 設定\n\n接続を再試行します。\n\n" + filler
	shown, _, _ := excerpts(text, "how to retry", 2000)
	holds(t, shown, fmt.Sprintf("[offset=%d]\n# Manual\n## Client\n### Limits\n\nIt retries twice.", strings.Index(text, "### Limits")), "NOT usual", "NOT comment")
	shown, _, _ = excerpts(text, "再試行の方法", 2000)
	holds(t, shown, "## 設定", "NOT usual")
	shown, _, _ = excerpts(strings.Repeat(`{"a":1},`, 9000)+`{"maxRetries":2},`+strings.Repeat(`{"a":1},`, 9000), "retries", 2000)
	holds(t, shown, `{"maxRetries":2}`)
}
