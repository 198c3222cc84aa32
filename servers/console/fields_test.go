package console

import "testing"

func TestAMaskedFieldDropsOnlyTheLineBreakAtItsEnd(t *testing.T) {
	if got, err := (field{Control: passwordControl}).read("a\nb \n"); err != nil || string(got) != `"a\nb "` {
		t.Errorf("got %s, %v", got, err)
	}
}
