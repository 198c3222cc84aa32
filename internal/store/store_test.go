package store

import (
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"testing/fstest"
)

func schema(steps ...string) fstest.MapFS {
	files := fstest.MapFS{}
	for i, step := range steps {
		files["migrations/"+string(rune('a'+i))+".sql"] = &fstest.MapFile{Data: []byte(step)}
	}
	return files
}

const create, widen = "CREATE TABLE t (a); INSERT INTO t VALUES (1)", "ALTER TABLE t ADD b DEFAULT 2"

func TestManyOpenersMigrateOnceAndAnOlderBinaryRefusesByName(t *testing.T) {
	path := filepath.Join(t.TempDir(), "odd ?#% name.db")
	for _, steps := range [][]string{{create}, {create, widen}} {
		var all sync.WaitGroup
		for range 10 {
			all.Go(func() {
				db, err := Open(t.Context(), path, schema(steps...))
				if err != nil {
					t.Error(err)
					return
				}
				defer db.Close()
				if rows := 0; db.Get(&rows, "SELECT count(*) FROM t") != nil || rows != 1 {
					t.Errorf("%d rows", rows)
				}
			})
		}
		all.Wait()
	}
	if info, err := os.Stat(path); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("mode %v, %v", info, err)
	}
	if _, err := Open(t.Context(), path, schema(create)); err == nil || !strings.Contains(err.Error(), path+" has format 2") {
		t.Errorf("an older binary got %v", err)
	}
}

func TestFailedMigrationChangesNothing(t *testing.T) {
	path := filepath.Join(t.TempDir(), "s.db")
	if _, err := Open(t.Context(), path, schema(create, "nonsense")); err == nil {
		t.Fatal("nonsense was applied")
	}
	db, err := Open(t.Context(), path, schema(create))
	if err != nil {
		t.Fatal(err)
	}
	_ = db.Close()
}
