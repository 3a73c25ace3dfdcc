package fetch

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"mime"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"

	"golang.org/x/net/html/charset"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"

	"cinch/internal/cli"
	"cinch/internal/workspace"
)

const (
	// maxBodyBytes counts after decompression.
	maxBodyBytes      = 10_000_000
	maxErrorTextBytes = 2000
)

// A page is what came of a request. It is never the zero value.
type page struct {
	// text is the server's, and remark ours.
	text, remark string
	failed       bool
}

func readPage(response *http.Response, address *url.URL) (page, error) {
	p, err := readBody(response, address)
	if status := response.StatusCode; status/100 != 2 {
		remark := strings.TrimSpace(fmt.Sprintf("HTTP %d %s", status, http.StatusText(status))) + "."
		return page{text: cli.Prefix(p.text, maxErrorTextBytes), remark: remark, failed: true}, nil
	}
	return p, err
}

// readBody goes by the content as much as by its type, since servers label source files at random.
func readBody(response *http.Response, address *url.URL) (page, error) {
	if coding := response.Header.Get("Content-Encoding"); slices.Contains([]string{"br", "zstd", "deflate", "compress"}, strings.ToLower(coding)) {
		return failed("It is compressed with %s, though only gzip was offered.", coding), nil
	}
	var body bytes.Buffer
	if _, err := body.ReadFrom(io.LimitReader(response.Body, workspace.SniffBytes)); err != nil {
		return page{}, err
	}
	sniffed, _, _ := strings.Cut(http.DetectContentType(body.Bytes()), ";")
	declared, label := parseContentType(response.Header.Get("Content-Type"))
	mediaType := cmp.Or(declared, sniffed)
	if !isText(mediaType, sniffed, decode(body.Bytes(), label, false)) {
		return failed("It is not text but %s. Only HTML, text and JSON can be read.", cli.OneLine(mediaType, 80)), nil
	}
	if _, err := body.ReadFrom(io.LimitReader(response.Body, int64(maxBodyBytes+1-body.Len()))); err != nil {
		return page{}, err
	}
	var p page
	data := body.Bytes()
	if len(data) > maxBodyBytes {
		data, p.remark = data[:maxBodyBytes], fmt.Sprintf("Only its first %d MB were read.", maxBodyBytes/1_000_000)
	}
	isHTML := mediaType == "text/html" || mediaType == "application/xhtml+xml"
	if p.text = decode(data, label, isHTML); isHTML {
		var whole bool
		if p.text, whole = toMarkdown(p.text, address); !whole {
			p.remark = "It has too much markup, and only its start was read."
		} else if !strings.Contains(p.text, "\n") && bytes.Contains(data, []byte("<script")) {
			p.remark = "It has little text without JavaScript, which is not run."
		}
	}
	if p == (page{}) {
		p.remark = "It is empty."
	}
	return p, nil
}

// parseContentType reads each parameter by itself, as one faulty parameter makes package mime drop them all.
func parseContentType(header string) (mediaType, label string) {
	essence, rest, _ := strings.Cut(header, ";")
	mediaType, _, _ = mime.ParseMediaType(essence)
	for parameter := range strings.SplitSeq(rest, ";") {
		_, parsed, _ := mime.ParseMediaType("text/plain;" + parameter)
		label = cmp.Or(label, parsed["charset"])
	}
	return mediaType, label
}

func isText(mediaType, sniffed, head string) bool {
	isLabelled := strings.HasPrefix(mediaType, "text/") || strings.HasSuffix(mediaType, "json") || strings.HasSuffix(mediaType, "xml")
	if strings.Contains(head, "\x00") {
		return mediaType == "text/html" && sniffed == "application/octet-stream" && strings.Count(head, "\x00") < 10 // strays
	}
	return isLabelled || strings.HasPrefix(sniffed, "text/") && mediaType != "application/pdf" && !strings.HasPrefix(mediaType, "image/")
}

// decode goes by the byte order mark, else the header's label, else the document's
// own. Without any it is UTF-8, in which stray bytes are Windows-1252.
func decode(data []byte, label string, isHTML bool) string {
	var declared encoding.Encoding
	if marked, _ := workspace.Sniff(data); marked.Mark != "" {
		data = marked.Decode(data)
	} else if declared, _ = charset.Lookup(label); declared == nil {
		var name string
		// A label that could be read as ASCII is not in UTF-16, whatever it says.
		if declared, name = charset.Lookup(ownLabel(data, isHTML)); strings.HasPrefix(name, "utf-16") {
			declared = nil
		} else if declared == nil && !utf8.Valid(data) {
			data = mendStrays(data)
		}
	}
	if declared != nil {
		data, _ = declared.NewDecoder().Bytes(data) // it replaces what is invalid
	}
	return strings.ToValidUTF8(string(data), "\uFFFD")
}

func mendStrays(data []byte) (mended []byte) {
	for len(data) > 0 {
		r, size := utf8.DecodeRune(data)
		if size == 1 {
			r = charmap.Windows1252.DecodeByte(data[0])
		}
		mended, data = utf8.AppendRune(mended, r), data[size:]
	}
	return mended
}

var labelPattern = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?is)<!--.*?-->|(?:^<\?xml[^>]*\sencoding|<meta\s[^>]*\bcharset)\s*=\s*["']?([\w:.-]+)`)
})

// ownLabel finds an XML declaration's charset, or a meta element's. Like
// browsers, it looks beyond the 1,024 bytes in which that should stand.
func ownLabel(data []byte, isHTML bool) string {
	if isHTML || bytes.HasPrefix(data, []byte("<?xml")) {
		for _, match := range labelPattern().FindAllSubmatch(data[:min(len(data), workspace.SniffBytes)], -1) {
			if match[1] != nil {
				return string(match[1])
			}
		}
	}
	return ""
}
