//go:build e2e

package docs_test

import (
	"path/filepath"
	"sync"

	"github.com/quiver/quiver/internal/quivertest"
)

func init() {
	inspectorFolder = sync.OnceValues(func() (string, error) {
		modules, err := quivertest.NPM("@modelcontextprotocol/inspector@2.19.0")
		return filepath.Join(modules, ".bin"), err
	})
}
