package fs

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"golang.org/x/text/runes"
	"golang.org/x/text/transform"

	"cinch/internal/effect"
	"cinch/internal/serverkit"
	"cinch/internal/workspace"
)

const (
	// maxImageBytes stays under providers' limit of 5 MB once it is in base64.
	maxImageBytes  = 3_700_000
	maxBufferBytes = 256 << 10
)

var imageTypes = []string{"image/png", "image/jpeg", "image/gif", "image/webp"}

type readFileArgs struct {
	FilePath    string `json:"filePath"`
	StartLine   int    `json:"startLine,omitempty" doc:"From 1"`
	EndLine     int    `json:"endLine,omitempty" doc:"Inclusive"`
	StartColumn int    `json:"startColumn,omitempty" doc:"To continue a line that was cut"`
}

var readFile = serverkit.NewTool(serverkit.Spec{Name: "read_file", Title: "Read file", Behaviour: reads},
	func(_ context.Context, call *serverkit.Call, args readFileArgs) (serverkit.Plan, error) {
		path, err := call.Workspace.ResolveToRead(args.FilePath)
		return serverkit.Plan{
			Effects: []effect.Effect{path.Effect(effect.Read)},
			Run: func(ctx context.Context) (serverkit.Step, error) {
				name := call.Workspace.Name(path.Real)
				result, err := read(ctx, path, name, args.window())
				if err != nil {
					return nil, cannot("read", name, err)
				}
				return result, nil
			},
		}, err
	})

func (args readFileArgs) window() window {
	w := window{first: max(1, args.StartLine), last: max(0, args.EndLine), column: max(1, args.StartColumn)}
	if w.last > 0 && w.last < w.first {
		w.first, w.last = w.last, w.first
	}
	return w
}

func read(ctx context.Context, path workspace.Path, name string, w window) (serverkit.Result, error) {
	file, info, err := path.Open()
	if err != nil {
		return serverkit.Result{}, err
	}
	defer file.Close()
	reader := bufio.NewReaderSize(file, int(min(max(info.Size()+1, workspace.SniffBytes), maxBufferBytes)))
	head, err := reader.Peek(workspace.SniffBytes)
	if err != nil && err != io.EOF {
		return serverkit.Result{}, err
	}
	encoding, isText := workspace.Sniff(head)
	if !isText {
		return readBinary(reader, name, info.Size(), http.DetectContentType(head))
	}
	crOnly := workspace.EndsLinesWithCR(string(encoding.Decode(head)))
	if _, err := reader.Discard(len(encoding.Mark)); err != nil {
		return serverkit.Result{}, err
	}
	if encoding.Wide != nil {
		reader = bufio.NewReaderSize(encoding.Wide.NewDecoder().Reader(reader), maxBufferBytes)
	}
	if crOnly {
		reader = bufio.NewReaderSize(transform.NewReader(reader, runes.Map(crToLF)), maxBufferBytes)
	}
	page, err := w.read(ctx, reader)
	return serverkit.Result{Text: page}, err
}

func crToLF(r rune) rune {
	if r == '\r' {
		return '\n'
	}
	return r
}

func readBinary(reader io.Reader, name string, size int64, mediaType string) (serverkit.Result, error) {
	mediaType, _, _ = strings.Cut(mediaType, ";")
	if !slices.Contains(imageTypes, mediaType) {
		return serverkit.Result{Text: fmt.Sprintf("[%s is a binary file of %d bytes (%s), and is not shown.]", name, size, mediaType)}, nil
	}
	if size > maxImageBytes {
		return serverkit.Result{}, fmt.Errorf("it is an image of %d bytes, and the limit is %d. Scale a copy down", size, maxImageBytes)
	}
	var data bytes.Buffer
	_, err := data.ReadFrom(io.LimitReader(reader, size))
	return serverkit.Result{
		Text:  fmt.Sprintf("[%s is an image (%s) of %d bytes.]", name, mediaType, size),
		Image: &mcp.ImageContent{MIMEType: mediaType, Data: data.Bytes()},
	}, err
}
