package changes

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"cinch/host/changes/store"
	"cinch/host/changes/tree"
)

const (
	ledgerVersion = 1
	ledgerSuffix  = ".jsonl"
)

// A record is a line of a session's ledger. Its type says which fields apply.
type record struct {
	Type string    `json:"type"`
	Time time.Time `json:"time"`

	Version   int       `json:"version,omitempty"`
	Workspace tree.Name `json:"workspace,omitempty"`
	Worktree  *checkout `json:"worktree,omitempty"`

	Call    int    `json:"call,omitempty"`
	Request int    `json:"request,omitempty"`
	Label   string `json:"label,omitempty"`
	// A call that Scans may change anything; any other changes only what is Watched.
	Scans   bool                  `json:"scans,omitempty"`
	Watched []tree.Name           `json:"watched,omitempty"`
	Pins    tree.ByName[tree.Pin] `json:"pins,omitempty"`
	Killed  bool                  `json:"killed,omitempty"`
	// Tidies means that it has git reset, clean or check out files.
	Tidies bool `json:"tidies,omitempty"`

	Trees  tree.ByName[store.Hash] `json:"trees,omitempty"`
	States tree.ByName[tree.State] `json:"states,omitempty"`

	Origin  origin   `json:"origin,omitempty"`
	Changes []change `json:"changes,omitempty"`

	// Upstream is the commit of the main checkout that an applied worktree had taken in.
	Upstream string `json:"upstream,omitempty"`

	Note int `json:"note,omitempty"`
	// Undone, Passed and Redone number the changes of calls and applies, from 0.
	Undone []int `json:"undone,omitempty"`
	Passed []int `json:"passed,omitempty"`
	Redone []int `json:"redone,omitempty"`
	// Rest is what a redo leaves for the next one.
	Rest []tree.Name `json:"rest,omitempty"`
}

// The types of record.
const (
	typeSession  = "session"
	typeBegin    = "begin"
	typeSeen     = "seen"
	typeChanges  = "changes"
	typeEnd      = "end"
	typeUndo     = "undo"
	typeUndone   = "undone"
	typeRedo     = "redo"
	typeWorktree = "worktree"
	typeApply    = "apply"
	typeApplied  = "applied"
	typeRemoved  = "removed"
)

// An origin is how sure it is that the session made a change.
type origin string

const (
	exact    origin = "exact"
	presumed origin = "presumed"
	between  origin = "between"
	// final is all that differed in a worktree when it was removed.
	final origin = "final"
)

type change struct {
	Path   tree.Name  `json:"path"`
	Before tree.State `json:"before"`
	After  tree.State `json:"after"`
	// Arrived means that a command moved the file in from a place that is not covered.
	Arrived bool `json:"arrived,omitempty"`
	// Tidied means that git tidied a copied file before the worktree was forked.
	Tidied bool `json:"tidied,omitempty"`
}

func (c change) plain() tree.Change {
	return tree.Change{Path: string(c.Path), Before: c.Before, After: c.After}
}

func stored(changes ...tree.Change) (list []change) {
	for _, c := range changes {
		list = append(list, change{Path: tree.Name(c.Path), Before: c.Before, After: c.After})
	}
	return list
}

// A ledger is the file, named by a session's id, to which its records are appended.
type ledger string

func ledgerFolder() string { return filepath.Join(store.Dir(), "sessions") }

func ledgerOf(session string) (ledger, error) {
	if !filepath.IsLocal(session) || strings.ContainsAny(session, `/\`) || session[0] == '.' {
		return "", fmt.Errorf("%q is not a session's id", session)
	}
	return ledger(session), nil
}

func (l ledger) path() string { return filepath.Join(ledgerFolder(), string(l)+ledgerSuffix) }

// lock is held by the process that records the session's calls. While a call is open, that
// sets the file's time with each pulse, which so tells when it was killed.
func (l ledger) lock() *flock.Flock {
	return flock.New(filepath.Join(ledgerFolder(), string(l)+".lock"))
}

// takeOver locks the ledger, and ends the calls that a kill left open in it.
func (l ledger) takeOver(ctx context.Context, options Options) (*flock.Flock, *past, error) {
	if err := os.MkdirAll(ledgerFolder(), 0o700); err != nil {
		return nil, nil, err
	}
	lock := l.lock()
	waiting, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	if _, err := lock.TryLockContext(waiting, 2*time.Millisecond); errors.Is(err, context.DeadlineExceeded) {
		return nil, nil, errors.New("another process is recording this session")
	} else if err != nil {
		return nil, nil, err
	}
	p, err := endKilledCalls(ctx, l, options.MaxBytes)
	if err == nil && ownerOf(options.Workspace.Dir) != l {
		err = l.fileUnder(options.Workspace.Dir)
	}
	if err != nil {
		_ = lock.Close()
	}
	return lock, p, err
}

func (l ledger) isLive() bool {
	lock := l.lock()
	defer lock.Close()
	free, err := lock.TryRLock()
	return !free && err == nil
}

// append writes records in one piece, so that other processes can do the same.
func (l ledger) append(workspace string, records ...record) error {
	file, err := store.Create(l.path(), os.O_RDWR|os.O_APPEND)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	var lines bytes.Buffer
	last := []byte{0}
	if _, _ = file.ReadAt(last, max(0, info.Size()-1)); last[0] != '\n' {
		if info.Size() > 0 { // a write was cut short, perhaps that of the first line
			lines.WriteByte('\n')
		}
		records = slices.Insert(records, 0, record{Type: typeSession, Version: ledgerVersion, Workspace: tree.Name(workspace)})
	}
	for _, r := range records {
		r.Time = time.Now().UTC()
		if err := r.encode(&lines); err != nil {
			return err
		}
	}
	_, err = file.Write(lines.Bytes())
	return cmp.Or(err, file.Close())
}

func (r record) encode(lines *bytes.Buffer) error {
	encoder := json.NewEncoder(lines)
	encoder.SetEscapeHTML(false)
	return encoder.Encode(r)
}

// read returns an empty past if there is no ledger.
func (l ledger) read() (*past, error) {
	data, err := os.ReadFile(l.path())
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	p, err := replay(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", l.path(), err)
	}
	if p.hasWorktree() && !p.worktree.isThere() {
		p.loseWorktree(pending)
	}
	return p, nil
}
