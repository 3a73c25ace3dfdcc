// Package store keeps content by its hash, for any number of processes at once.
package store

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync/atomic"
	"time"

	"github.com/gofrs/flock"

	"cinch/internal/xdg"
)

const (
	defaultLimit = 4 << 30
	blockBytes   = 4 << 10
	// lockTimeout keeps a suspended process from hanging all others.
	lockTimeout = 30 * time.Second
)

// ErrMissing means that content was evicted, or failed its check.
var ErrMissing = errors.New("its content in the checkpoint store is gone or damaged")

// Dir is the private folder that holds the store, and all that refers to its content.
func Dir() string { return filepath.Join(xdg.State(), "checkpoints") }

// A Hash is the SHA-256 of some content.
type Hash [sha256.Size]byte

// Sum hashes data.
func Sum(data []byte) Hash { return sha256.Sum256(data) }

func (h Hash) String() string { return hex.EncodeToString(h[:]) }

// MarshalText writes the hash in hexadecimal.
func (h Hash) MarshalText() ([]byte, error) { return []byte(h.String()), nil }

// UnmarshalText undoes MarshalText.
func (h *Hash) UnmarshalText(text []byte) error {
	if len(text) != 2*len(h) {
		return fmt.Errorf("%q is not a hash", text)
	}
	_, err := hex.Decode(h[:], text)
	return err
}

// A Store is open for a short while, during which nothing is swept from it. What is to
// outlast that must be referred to before Close. It is safe for concurrent use.
type Store struct {
	// Limit is the most bytes that it should hold.
	Limit int64

	objects string
	lock    *flock.Flock
	// tally has one byte for each block in use, so that appending keeps count without a lock.
	tally *os.File
	used  atomic.Int64
}

// Open shares the store with other processes. A limit of 0 is the default.
func Open(ctx context.Context, limit int64) (*Store, error) {
	return open(ctx, limit, (*flock.Flock).TryRLockContext)
}

// OpenAlone keeps all others out, as [Store.Sweep] needs.
func OpenAlone(ctx context.Context, limit int64) (*Store, error) {
	return open(ctx, limit, (*flock.Flock).TryLockContext)
}

func open(ctx context.Context, limit int64, lock func(*flock.Flock, context.Context, time.Duration) (bool, error)) (*Store, error) {
	dir := Dir()
	tally, err := Create(filepath.Join(dir, "tally"), os.O_WRONLY|os.O_APPEND)
	if err != nil {
		return nil, err
	}
	s := &Store{Limit: cmp.Or(limit, defaultLimit), objects: filepath.Join(dir, "objects"), lock: flock.New(filepath.Join(dir, "lock")), tally: tally}
	ctx, cancel := context.WithTimeout(ctx, lockTimeout)
	defer cancel()
	if _, err = lock(s.lock, ctx, 2*time.Millisecond); errors.Is(err, context.DeadlineExceeded) {
		err = fmt.Errorf("another cinch process holds %s", s.lock.Path())
	}
	info, statErr := tally.Stat()
	if err = cmp.Or(err, statErr); err != nil {
		s.Close()
		return nil, err
	}
	s.used.Store(info.Size() * blockBytes)
	return s, nil
}

// Create opens a private file, which it makes with its folders if need be.
func Create(path string, flags int) (*os.File, error) {
	file, err := os.OpenFile(path, flags|os.O_CREATE, 0o600)
	if errors.Is(err, fs.ErrNotExist) {
		if err = os.MkdirAll(filepath.Dir(path), 0o700); err == nil {
			return os.OpenFile(path, flags|os.O_CREATE, 0o600)
		}
	}
	return file, err
}

// Close lets others sweep.
func (s *Store) Close() {
	_ = s.tally.Close()
	_ = s.lock.Close()
}

// Used is about how many bytes the content takes on disk.
func (s *Store) Used() int64 { return s.used.Load() }

// Fits reports whether size more bytes stay within the limit.
func (s *Store) Fits(size int64) bool { return s.Used()+size <= s.Limit }

func blocks(size int64) int64 { return max(1, (size+blockBytes-1)/blockBytes) }

func (s *Store) path(hash Hash) string {
	const slash = string(filepath.Separator)
	name := hash.String()
	return s.objects + slash + name[:2] + slash + name[2:]
}

// Has reports whether the whole of some content is there.
func (s *Store) Has(hash Hash, size int64) bool {
	info, err := os.Lstat(s.path(hash))
	return err == nil && info.Size() == size
}

// Put stores data under its hash, whatever the limit. It needs no temporary file: all
// writers of a name write the same bytes, and one that is cut short leaves the wrong size.
func (s *Store) Put(hash Hash, data []byte) error {
	size := int64(len(data))
	if s.Has(hash, size) {
		return nil
	}
	file, err := Create(s.path(hash), os.O_WRONLY)
	if err != nil {
		return err
	}
	s.used.Add(blocks(size) * blockBytes)
	if _, err = s.tally.Write(make([]byte, blocks(size))); err == nil {
		_, err = file.Write(data)
	}
	return cmp.Or(err, file.Close())
}

// Get returns content that it has verified.
func (s *Store) Get(hash Hash) ([]byte, error) {
	data, err := os.ReadFile(s.path(hash))
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, ErrMissing
	case err == nil && Sum(data) != hash:
		_ = os.Remove(s.path(hash)) // or Put would take it for whole
		return nil, ErrMissing
	}
	return data, err
}

// Sizes lists all content, with the bytes that each takes on disk.
func (s *Store) Sizes() map[Hash]int64 {
	sizes := map[Hash]int64{}
	folders, _ := os.ReadDir(s.objects)
	for _, folder := range folders {
		files, _ := os.ReadDir(filepath.Join(s.objects, folder.Name()))
		for _, file := range files {
			var hash Hash
			if info, err := file.Info(); err == nil && hash.UnmarshalText([]byte(folder.Name()+file.Name())) == nil {
				sizes[hash] = blocks(info.Size()) * blockBytes
			}
		}
	}
	return sizes
}

// Sweep removes whatever of sizes is not to be kept, and counts the rest anew.
func (s *Store) Sweep(sizes map[Hash]int64, keep map[Hash]bool) error {
	var used int64
	for hash, size := range sizes {
		if keep[hash] || os.Remove(s.path(hash)) != nil {
			used += size
		}
	}
	s.used.Store(used)
	return os.Truncate(s.tally.Name(), used/blockBytes)
}
