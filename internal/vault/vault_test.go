package vault

import (
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/quiver/quiver/internal/fault"
	"github.com/quiver/quiver/internal/home"
)

func open(t *testing.T, dir, key string) *Vault {
	t.Helper()
	h := &home.Home{Dir: dir, VaultKey: key}
	changes, err := h.Changes()
	if err != nil {
		t.Fatal(err)
	}
	v := New(h, changes)
	t.Cleanup(func() { _ = v.Close() })
	return v
}

func filled(t *testing.T, dir, key string) *Vault {
	t.Helper()
	v := open(t, dir, key)
	for _, name := range []string{"a", "b"} {
		if err := v.Set(t.Context(), name, "value of "+name); err != nil {
			t.Fatal(err)
		}
	}
	return v
}

func holds(t *testing.T, v *Vault, name string) {
	t.Helper()
	if got, err := v.Get(t.Context(), name); got != "value of "+name || err != nil {
		t.Errorf("%s is %q, %v", name, got, err)
	}
}

func TestValueIsBoundToItsNameAndAFailedRotationChangesNothing(t *testing.T) {
	dir := t.TempDir()
	v := filled(t, dir, "")
	v.db.MustExec(`UPDATE secrets SET sealed = (SELECT sealed FROM secrets WHERE name = 'a') WHERE name = 'b'`)
	if _, err := v.Get(t.Context(), "b"); err == nil || !strings.Contains(err.Error(), "damaged") {
		t.Errorf("a moved value gave %v", err)
	}
	if err := v.Rotate(t.Context(), ""); err == nil {
		t.Error("a damaged value was rotated")
	}
	holds(t, open(t, dir, ""), "a")
}

func TestRotationCutOffAfterItsCommitLosesNothing(t *testing.T) {
	dir := t.TempDir()
	v := filled(t, dir, "")
	old, _ := v.keyTexts()
	if err := v.Rotate(t.Context(), ""); err != nil {
		t.Fatal(err)
	}
	replacement, _ := v.keyTexts()
	if len(replacement) != 1 || replacement[0] == old[0] {
		t.Fatal("the old key was not retired")
	}
	_ = v.writeKeyFile(old[0], replacement[0])
	holds(t, open(t, dir, ""), "b")
}

func TestReadersAndRotationsOfManyProcessesAgree(t *testing.T) {
	dir := t.TempDir()
	filled(t, dir, "")
	var all sync.WaitGroup
	for range 6 {
		v := open(t, dir, "")
		all.Go(func() {
			for range 3 {
				holds(t, v, "a")
				if err := v.Rotate(t.Context(), ""); err != nil {
					t.Error(err)
				}
			}
		})
	}
	all.Wait()
}

func TestMissingKeyIsNeverReplaced(t *testing.T) {
	dir := t.TempDir()
	filled(t, dir, "a passphrase")
	without := open(t, dir, "")
	if err := without.Set(t.Context(), "c", "x"); fault.CodeOf(err) != fault.Denied {
		t.Errorf("got %v", err)
	}
	if _, err := os.Stat(without.keyFile()); err == nil {
		t.Error("a key file was made")
	}
	holds(t, open(t, dir, " a passphrase\n"), "a")
}
