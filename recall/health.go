package recall

import (
	"context"

	"github.com/quiver/quiver/internal/project/worktree"
)

// Health checks a tree's stored index, and builds nothing.
func Health(ctx context.Context, tree *worktree.Tree) (worktree.Health, error) {
	x := Open(tree)
	defer x.Close()
	return x.files.Health(ctx, tree)
}
