package syntax

import (
	"testing"
)

func TestEveryQueryCompiles(t *testing.T) {
	for _, l := range languages {
		if _, err := compile(l); err != nil {
			t.Errorf("%s: %v", l.Name, err)
		}
	}
}
