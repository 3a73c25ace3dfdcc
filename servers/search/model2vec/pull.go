package model2vec

import (
	"cmp"
	"context"
	"crypto/sha1"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"
)

const (
	maxFileBytes = 2 << 30
	stallLimit   = time.Minute
)

// A Hub serves models as Hugging Face does.
type Hub struct {
	URL string
	// Progress returns what is to be told of a file's bytes. Its size may be -1.
	Progress func(file string, size int64) io.Writer
}

// Pull downloads a model, and checks each file against the hub's checksum. dir is
// replaced only by a model that loads.
func (h Hub) Pull(ctx context.Context, name, dir string) error {
	if err := os.MkdirAll(filepath.Dir(dir), 0o700); err != nil {
		return err
	}
	abandoned, _ := filepath.Glob(filepath.Join(filepath.Dir(dir), ".pull-*"))
	for _, path := range abandoned {
		if info, err := os.Stat(path); err == nil && time.Since(info.ModTime()) > 24*time.Hour {
			os.RemoveAll(path)
		}
	}
	staging, err := os.MkdirTemp(filepath.Dir(dir), ".pull-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(staging)
	revision := "main"
	for _, file := range []string{tokenizerFile, tensorsFile} {
		if revision, err = h.download(ctx, name, revision, filepath.Join(staging, file)); err != nil {
			return fmt.Errorf("cannot download %s of %s: %w", file, name, err)
		}
	}
	model, err := Load(staging)
	if err != nil {
		return fmt.Errorf("%s cannot be used: %w", name, err)
	}
	model.Close()
	if err := os.RemoveAll(dir); err != nil {
		return err
	}
	return os.Rename(staging, dir)
}

// download returns the commit that a revision stood for, so that all files are of one.
func (h Hub) download(ctx context.Context, name, revision, path string) (commit string, err error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	watchdog := time.AfterFunc(stallLimit, func() { cancel(errors.New("the hub has stopped sending")) })
	defer watchdog.Stop()
	address := []string{name, "resolve", revision, filepath.Base(path)}
	response, err := h.ask(ctx, http.MethodGet, address)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	about := response
	if checksumIn(about) == "" { // a mirror may state it only for HEAD, which the hub's own client sends
		if about, err = h.ask(ctx, http.MethodHead, address); err != nil {
			return "", err
		}
		about.Body.Close()
	}
	file, err := os.Create(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	sink := io.MultiWriter(file, h.Progress(filepath.Base(path), response.ContentLength), resetter{watchdog})
	size, err := io.Copy(sink, io.LimitReader(response.Body, maxFileBytes))
	if err == nil {
		err = verify(io.NewSectionReader(file, 0, size), checksumIn(about))
	}
	return cmp.Or(firstHeader(about, "X-Repo-Commit"), revision), err
}

func (h Hub) ask(ctx context.Context, method string, path []string) (*http.Response, error) {
	address, err := url.JoinPath(h.URL, path...)
	if err != nil {
		return nil, err
	}
	request, err := http.NewRequestWithContext(ctx, method, address, nil)
	if err != nil {
		return nil, err
	}
	request.Header.Set("Accept-Encoding", "identity") // so that the checksum is that of the file
	response, err := http.DefaultClient.Do(request)
	if err == nil && response.StatusCode != http.StatusOK {
		response.Body.Close()
		return nil, fmt.Errorf("%s answered %s", request.URL.Host, response.Status)
	}
	return response, err
}

func checksumIn(response *http.Response) string {
	return strings.Trim(strings.TrimPrefix(cmp.Or(firstHeader(response, "X-Linked-Etag"), response.Header.Get("Etag")), "W/"), `"`)
}

// firstHeader looks through the redirects, since the hub's own answer is one.
func firstHeader(response *http.Response, name string) (value string) {
	for ; response != nil; response = response.Request.Response {
		value = cmp.Or(response.Header.Get(name), value)
	}
	return value
}

// verify knows a large file's SHA-256, and a small one's name in git.
func verify(content *io.SectionReader, checksum string) error {
	digest := sha256.New()
	if len(checksum) == 2*sha1.Size {
		digest = sha1.New()
		fmt.Fprintf(digest, "blob %d\x00", content.Size())
	}
	if len(checksum) != 2*digest.Size() {
		return errors.New("the hub gave no checksum")
	}
	_, err := io.Copy(digest, content)
	if err == nil && hex.EncodeToString(digest.Sum(nil)) != checksum {
		return errors.New("it does not match its checksum")
	}
	return err
}

type resetter struct{ watchdog *time.Timer }

func (r resetter) Write(data []byte) (int, error) {
	r.watchdog.Reset(stallLimit)
	return len(data), nil
}
