// Package agents owns the agents' config files: it reads their servers and
// restrictions, and writes the registry into them.
package agents

import (
	"context"
	"slices"

	"github.com/quiver/quiver/internal/home"
	"github.com/quiver/quiver/internal/registry"
)

// Offer is what the lazy server may give one agent.
type Offer struct {
	Servers []registry.Server
	// Notes say, a sentence each, why a server that the agent would expect is held back.
	Notes []string
}

// Offered returns what `lazy-mcp --agent agent` may offer in the working directory.
func Offered(ctx context.Context, _ *home.Home, r *registry.Registry, agent string) (Offer, error) {
	servers, err := r.Servers(ctx)
	return Offer{Servers: slices.DeleteFunc(servers, func(s registry.Server) bool {
		return !s.Enabled || s.Builtin || s.NoWrap || agent != "" && !s.Wrappable()
	})}, err
}
