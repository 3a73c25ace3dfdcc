package git

import (
	"bufio"
	"context"
	"crypto/sha1"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"os/exec"
	"slices"
	"strings"

	"cinch/internal/proc"
)

// Reading objects starts no filter, so nothing in this file minds a hazard.

// Resolve returns the id of the commit that a revision names, or "" if there is none.
func (r Repo) Resolve(ctx context.Context, revision string) string {
	id, _ := r.Run(ctx, "rev-parse", "--quiet", "--verify", revision+"^{commit}")
	return strings.TrimSpace(id)
}

// MergeBase returns the latest commit that two revisions both reach, or "" if there is none.
func (r Repo) MergeBase(ctx context.Context, a, b string) string {
	id, _ := r.Run(ctx, "merge-base", a, b)
	return strings.TrimSpace(id)
}

// An Entry is a file in a commit, as git spells it. The mode of one that is absent is 000000.
type Entry struct{ Mode, ID string }

// Changed returns, by name, the entries of a commit that differ in an earlier one.
func (r Repo) Changed(ctx context.Context, earlier, commit string) (map[string]Entry, error) {
	listing, err := r.Run(ctx, "diff-tree", "-r", "-z", "--no-renames", earlier, commit, "--")
	entries := map[string]Entry{}
	for fields := strings.Split(listing, "\x00"); len(fields) >= 2; fields = fields[2:] {
		if head := strings.Fields(fields[0]); len(head) == 5 { // :MODE MODE ID ID STATUS
			entries[fields[1]] = Entry{Mode: head[1], ID: head[3]}
		}
	}
	return entries, err
}

// Blobs returns the ids of the files in a commit, or none if git cannot say.
func (r Repo) Blobs(ctx context.Context, commit string) map[string]bool {
	listing, _ := r.Run(ctx, "--no-replace-objects", "ls-tree", "-r", "-z", commit)
	ids := map[string]bool{}
	for entry := range strings.SplitSeq(listing, "\x00") {
		head, _, _ := strings.Cut(entry, "\t")
		if _, id, ok := strings.Cut(head, " blob "); ok {
			ids[strings.Clone(id)] = true
		}
	}
	return ids
}

// BlobID returns the id that data would have in the repository of some other id.
func BlobID(other string, data []byte) string {
	hash := sha1.New()
	if len(other) == 2*sha256.Size {
		hash = sha256.New()
	}
	fmt.Fprintf(hash, "blob %d\x00", len(data))
	hash.Write(data)
	return hex.EncodeToString(hash.Sum(nil))
}

// ReadBlobs visits the raw content of those blobs that git still has.
func (r Repo) ReadBlobs(ctx context.Context, ids []string, visit func([]byte) error) error {
	cmd := command(ctx, r.Root, "--no-replace-objects", "cat-file", "--batch=%(objectsize)", "--buffer")
	cmd.Stdin = strings.NewReader(strings.Join(ids, "\n") + "\n")
	pipe, err := cmd.StdoutPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return err
	}
	defer func() { _, _ = pipe.Close(), cmd.Wait() }()
	for reader := bufio.NewReader(pipe); ; {
		header, err := reader.ReadString('\n')
		var size int
		if err != nil {
			return ctx.Err()
		} else if _, err := fmt.Sscanf(header, "%d\n", &size); err != nil { // "ID missing"
			continue
		}
		data := make([]byte, size+1) // a line end follows
		if _, err := io.ReadFull(reader, data); err != nil {
			return ctx.Err()
		}
		if err := visit(data[:size]); err != nil {
			return err
		}
	}
}

// command leaves out the variables that would send git to another repository, as when cinch runs in a hook.
func command(ctx context.Context, dir string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, "git", args...)
	env := slices.DeleteFunc(proc.EnvWithoutKeys(), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return slices.Contains([]string{"GIT_DIR", "GIT_COMMON_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE"}, name)
	})
	cmd.Dir, cmd.Env = dir, append(Guard(env), "LANGUAGE=en")
	return cmd
}
