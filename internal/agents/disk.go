package agents

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/google/renameio/v2"

	"github.com/quiver/quiver/internal/fault"
	"github.com/quiver/quiver/internal/home"
)

const (
	// staleLock is how long Claude Code lets a lock stand untouched before it takes it.
	staleLock = 10 * time.Second
	// recentBackups of a file are kept, besides the first.
	recentBackups = 5
)

var errRaced = fault.New(fault.Conflict, "its config keeps changing: close the agent, and run `quiver mcp sync`")

// lockFile takes the lock that Claude Code takes: a folder beside the file. For
// other agents it keeps out only a Quiver with another home.
func lockFile(ctx context.Context, path string) (unlock func(), err error) {
	lock := path + ".lock"
	ctx, cancel := context.WithTimeout(ctx, 2*staleLock)
	defer cancel()
	for {
		err := os.Mkdir(lock, 0o700)
		if !errors.Is(err, fs.ErrExist) {
			return func() { _ = syscall.Rmdir(lock) }, err
		}
		if info, err := os.Lstat(lock); err == nil && !info.IsDir() {
			return func() {}, nil // another program's kind of lock, which says nothing
		} else if err == nil && time.Since(info.ModTime()) > staleLock && syscall.Rmdir(lock) == nil {
			continue
		}
		select {
		case <-ctx.Done():
			return nil, fault.New(fault.Unavailable, "another program holds %s", short(lock))
		case <-time.After(10 * time.Millisecond):
		}
	}
}

// realPath follows links, also to a file that does not exist yet.
func realPath(path string) string {
	for range 40 {
		if dir, err := filepath.EvalSymlinks(filepath.Dir(path)); err == nil {
			path = filepath.Join(dir, filepath.Base(path))
		}
		target, err := os.Readlink(path)
		if err != nil {
			break
		}
		if !filepath.IsAbs(target) {
			target = filepath.Join(filepath.Dir(path), target)
		}
		path = target
	}
	return path
}

// save replaces the file, unless it changed since it was read.
func (f *file) save(ctx context.Context) error {
	if err := os.MkdirAll(filepath.Dir(f.path), 0o700); err != nil {
		return err
	}
	unlock, err := lockFile(ctx, f.path)
	if err != nil {
		return err
	}
	defer unlock()
	target := realPath(f.path)
	pending, err := renameio.NewPendingFile(target, renameio.WithTempDir(filepath.Dir(target)), renameio.WithPermissions(0o600), renameio.WithExistingPermissions())
	if err != nil {
		return err
	}
	defer func() { _ = pending.Cleanup() }()
	if info, err := os.Stat(target); err == nil {
		owner := info.Sys().(*syscall.Stat_t)
		_ = pending.Chown(int(owner.Uid), int(owner.Gid)) // matters, and is allowed, under sudo
	}
	if _, err := pending.WriteString(f.Text()); err != nil {
		return err
	}
	// Most agents take no lock, so the slow part comes before the last look.
	if err := pending.Sync(); err != nil {
		return err
	}
	if now, found, err := readText(f.path); err != nil {
		return err
	} else if found != f.existed || now != f.before {
		return errRaced
	}
	if f.discard {
		err = os.Remove(target)
	} else {
		err = pending.CloseAtomicallyReplace()
	}
	if err != nil {
		return err
	}
	return home.SyncDir(filepath.Dir(target))
}

// backUp keeps a file's text under backups/, in the vault if it may hold a secret, and says where.
func (m *Manager) backUp(ctx context.Context, c *config, f *file) (where string, err error) {
	prefix := "backups/" + c.dialect.name + "/" + strings.TrimPrefix(filepath.Base(f.path), ".") + "@"
	name := prefix + time.Now().UTC().Format("20060102T150405.000000")
	if len(c.secrets()) > 0 || holdsSecret(f.before) {
		if err := m.Vault.Set(ctx, name, f.before); err != nil {
			return "", err
		}
		entries, err := m.Vault.List(ctx)
		var names []string
		for _, entry := range entries {
			names = append(names, entry.Name)
		}
		for _, old := range outdated(names, prefix) {
			_ = m.Vault.Remove(ctx, old) // the next backup tries again
		}
		return name + " in the vault", err
	}
	if err := home.WriteFile(m.Home.Path(name), []byte(f.before)); err != nil {
		return "", err
	}
	for _, old := range outdated(filesIn(filepath.Dir(m.Home.Path(name)), ""), m.Home.Path(prefix)) {
		_ = os.Remove(old)
	}
	return short(m.Home.Path(name)), nil
}

func outdated(sorted []string, prefix string) []string {
	backups := slices.DeleteFunc(sorted, func(name string) bool { return !strings.HasPrefix(name, prefix) })
	if len(backups) <= 1+recentBackups {
		return nil
	}
	return backups[1 : len(backups)-recentBackups]
}

// filesIn returns the paths in dir that end in suffix, in order.
func filesIn(dir, suffix string) []string {
	entries, _ := os.ReadDir(dir)
	var paths []string
	for _, entry := range entries {
		if strings.HasSuffix(entry.Name(), suffix) {
			paths = append(paths, filepath.Join(dir, entry.Name()))
		}
	}
	return paths
}
