package mcpclient

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"

	"cinch/internal/workspace"
	"cinch/internal/xdg"
)

// A credential is a private file that holds one secret value.
type credential[T any] struct{ path string }

func credentialFor[T any](kind string, key ...string) credential[T] {
	return credential[T]{filepath.Join(xdg.State(), "credentials", kind+"-"+digest(key)+".json")}
}

func digest(key ...any) string {
	data, _ := json.Marshal(key) // keys are plain data
	sum := sha256.Sum256(data)
	return fmt.Sprintf("%x", sum[:16])
}

// load returns the zero value for a file that is missing or damaged, and so the user is asked anew.
func (c credential[T]) load() (value T) {
	if data, err := os.ReadFile(c.path); err != nil || json.Unmarshal(data, &value) != nil {
		return *new(T)
	}
	return value
}

func (c credential[T]) save(value T) error {
	data, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return workspace.WritePrivate(c.path, data)
}

// update lets one process at a time change the value. A refresh token may be
// good for only one use.
func (c credential[T]) update(ctx context.Context, change func(*T) error) error {
	if err := os.MkdirAll(filepath.Dir(c.path), 0o700); err != nil {
		return err
	}
	lock := flock.New(c.path + ".lock")
	defer lock.Close()
	if _, err := lock.TryLockContext(ctx, 20*time.Millisecond); err != nil {
		return err
	}
	value := c.load()
	if err := change(&value); err != nil {
		return err
	}
	return c.save(value)
}

func (c credential[T]) forget() error {
	if err := os.Remove(c.path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}
