package quivertest

import (
	"strings"
	"testing"
	"time"
)

// Contains checks that got has each of wants, and none of those that start with "!".
func Contains(t testing.TB, got string, wants ...string) {
	t.Helper()
	for _, want := range wants {
		if absent, ok := strings.CutPrefix(want, "!"); ok && strings.Contains(got, absent) {
			t.Errorf("found %q in:\n%s", absent, got)
		} else if !ok && !strings.Contains(got, want) {
			t.Errorf("no %q in:\n%s", want, got)
		}
	}
}

// Eventually waits for something that another process will bring about.
func Eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("it never happened that " + what)
		}
	}
}
