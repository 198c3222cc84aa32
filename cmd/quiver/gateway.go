package main

import (
	"context"
	"os"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/quiver/quiver/internal/agents"
	"github.com/quiver/quiver/internal/registry"
	"github.com/quiver/quiver/internal/upstream"
	"github.com/quiver/quiver/servers/lazy"
	"github.com/quiver/quiver/servers/proxy"
	"github.com/quiver/quiver/servers/toolkit"
)

func (a *app) hub() *upstream.Hub {
	return &upstream.Hub{Home: a.home, Changes: a.changes, Vault: a.vault, Registry: a.registry}
}

func agentFlag(flags *pflag.FlagSet, options *serverOptions) {
	flags.StringVar(&options.agent, "agent", "", "the agent that is being served")
}

var lazyServer = ownServer{
	name: "lazy", short: "Three tools in front of every registered server", relay: true, flags: agentFlag,
	open: func(a *app, options serverOptions) *toolkit.Server {
		return lazy.New(a.hub(), func(ctx context.Context) ([]registry.Server, []string, error) {
			offer, err := agents.Offered(ctx, a.home, a.registry, options.agent)
			return offer.Servers, offer.Notes, err
		})
	},
}

func proxyCommand(a *app) *cobra.Command {
	options, transport := serverOptions{}, transportFlags{relay: true}
	cmd := &cobra.Command{
		Use: "proxy-mcp NAME", Short: "One registered server, with its secrets supplied", Args: takes(1, 1),
		RunE: a.run(func(ctx context.Context, args []string) error {
			if _, err := a.registry.Server(ctx, args[0]); err != nil {
				return err
			}
			return transport.serve(ctx, a, proxy.New(a.hub(), args[0], upstream.Options{Stderr: os.Stderr}))
		}),
	}
	transport.register(cmd.Flags())
	agentFlag(cmd.Flags(), &options)
	return cmd
}
