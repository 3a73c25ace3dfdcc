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
	`<title>A &amp; B</title><p>Vec&lt;T&gt; a_b * <b>c</b><strong>d</strong> x<sup>2</sup> <s>old</s>`:   "# A & B\n\nVec<T> a_b * **cd** x^(2) ~~old~~",
	`<title>T</title><h1>One<a href="#one">¶</a></h1><h2><button>Why?</button></h2><button>Copy</button>`: "# One\n\n## Why?",

	`<a href="../a(1)?b=c/d+e"><code>x</code></a> <a href="page.html#y">y</a> <a href="javascript:z()">z</a>`:   "[`x`](https://docs.test/a%281%29?b=c/d+e) y z",
	`<base href="//cdn.test/v2/"><a href=a><h3>Card</h3><p>More</p></a><img src=i.png alt=Plot><img src=j.png>`: "### [Card](https://cdn.test/v2/a)\n\nMore\n\n![Plot](https://cdn.test/v2/i.png)",

	"<pre><code class=language-go><span class=lineno>1</span>if a &lt; <b>b</b> {  \n\n\n\t```\n}</code><button>Copy</button></pre>": "````go\nif a < b {  \n\n\n\t```\n}\n````",
	`<div class=highlight-python><div><pre><div>a</div><div>b<br>c</div></pre></div></div>`:                                          "```python\na\nb\nc\n```",
	"<ol start=3><li>a<pre>b\nc</pre><li>d<ul><li>e</ul></ol>":                                                                       "3. a\n\n   ```\n   b\n   c\n   ```\n4. d\n\n   - e",

	`<table><tr><th>a<th colspan=2>b<tr><td rowspan=2>c<td><code>d|e</code><td><ul><li>f<li>g</ul><tr><td>h<td>i</table>`: "| a | b |  |\n|---|---|---|\n| c | `d\\|e` | - f<br>- g |\n|  | h | i |",
	`<table><tr><td>a<td><h2>b</h2>c</table><dl><dt>d<dd>e</dl>`:                                                          "a\n\n## b\n\nc\n\nd\n\ne",

	`a<script>"</p>"</script><svg><g><title>b</title></g><style/></svg><p hidden>c<p style="display: none">d<div role=tabpanel hidden>e</div>`: "a\n\ne",
	`<svg><text>a<p>b<noscript><p>c</noscript>`: "a\n\nb\n\nc",
	`<svg><desc>a</desc><text>b<tspan>c</tspan></text><text>d</text></svg><svg aria-hidden=true><text>e</text></svg>`: "bc d",
	`<p><span aria-hidden=true>a<p>b <embed hidden>c`:                                                                 "b c",

	`2<sup>n-1</sup> 2<sup>n</sup>-1 101<sub>2</sub> <code>2<sup>2<sup>k</sup></sup></code> a<sup></sup> <q>b</q> c<sub>d`: "2^(n-1) 2^(n)-1 101_(2) `2^(2^(k))` a “b” c_(d)",

	`<math><semantics><mfrac><mn>1</mn><mn>2</mn></mfrac><annotation encoding="application/x-tex">\frac12</annotation></semantics></math><span aria-hidden=true>21</span>`: `$\frac12$`,
	`<math><mfrac><mn>1</mn><mn>2</mn></mfrac><mo>+</mo><msup><mn>10</mn><mrow><mn>3</mn><mspace/><mi>n</mi></mrow></msup></math>`:                                         "(1)/(2)+10^(3n)",
	`<math alttext="a<b"><mi>a</mi></math> <script type="math/tex">c^2</script> <math><mi>d<p>e`:                                                                           "$a<b$ $c^2$ d\n\ne",

	`<table><tr><th>a<th>b<th>c<tr><td aria-hidden=true>-<td hidden>x<td><svg aria-label=Yes><title>Tick</title></svg><td><svg><title>No</title></svg><tr><td><i title=Maybe></i></table>`: "| a | b | c |\n|---|---|---|\n|  | Yes | No |\n| Maybe |",
	`<table><tr><th>Name<th>Min<th>Use<tr><td>a<td><td><pre>a | 1</pre><tr><td>b<td>5<td></table>`:                                                                                         "Name: a\nUse:\n\n```\na | 1\n```\n\n---\n\nName: b\nMin: 5",
	`<table><tr><td class=linenos><pre>1</pre><td><pre>a</pre></table>`:                                                                                                                    "```\na\n```",

	`Set <span class=tooltip>it<span class=tooltiptext>in <span>ms</span> only</span></span>, click <button>Copy</button>.`:                  "Set it (in ms only), click Copy.",
	`<dl><dt><button aria-controls=a>Free?</button><dd id=a hidden>Yes.</dl>`:                                                                "Free?\n\nYes.",
	`<nav role=tablist><button role=tab>On Linux</button><button role=tab>Windows</button></nav><p role=tabpanel>a<p role=tabpanel hidden>b`: "[On Linux] [Windows]\n\na\n\nb",
	`<ul><li><input type=checkbox checked>a<li><input type=checkbox> b</ul><input value="npm i"><input type=hidden value=c>`:                 "- [x] a\n- [ ] b\n\nnpm i",
	`<div aria-hidden=true><h1>Page</h1></div><div aria-hidden=true>Frill</div><div role=dialog>Cookies?</div>`:                              "# Page\n\nCookies?",

	"<div style='white-space: pre'>a:\n  b</div><code style=white-space:pre-wrap><b>c</b>:\n  d</code> <code style=white-space:pre>e</code>": "```\na:\n  b\n```\n\n```\nc:\n  d\n```\n\n`e`",
	"<p style=white-space:pre-wrap>See\n<a href=/a>a</a>": "See [a](https://docs.test/a)",
	"<xmp>a<b\n c</xmp>": "```\na<b\n c\n```",
	`<ol type=a start=26><li>a<li>b</ol><ol reversed type=I><li>c<li>d</ol><ol><li>e<li value=7>f</ol>`: "- (z) a\n- (aa) b\n\n- (II) c\n- (I) d\n\n- (1) e\n- (7) f",

	`<meta http-equiv=Refresh content="0; URL='/new?a=b'">`:                                  "This page forwards to https://docs.test/new?a=b",
	`<meta http-equiv=refresh content=30><frameset><frame src=a.html title=Menu></frameset>`: "[Frame: Menu](https://docs.test/guide/a.html)",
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
	for tag := range strings.FieldsSeq("p div b i code pre ul ol li table tr td th caption h2 blockquote a span dl dd br hr sup q button label math mfrac") {
		pieces = append(pieces, "<"+tag+" href=/>", "<"+tag+" style=white-space:pre>", "</"+tag+">", "word ", "word\n")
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
