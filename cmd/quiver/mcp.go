package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/quiver/quiver/internal/registry"
)

func mcpCommand(a *app) *cobra.Command {
	var asJSON bool
	return noun("mcp", "Add MCP servers once, for every agent",
		addCommand(a),
		editCommand(a),
		importCommand(a),
		syncCommand(a),
		restoreConfigCommand(a),
		toolsCommand(a),
		authCommand(a),
		reviewCommand(a),
		ruleCommand(a),
		logCommand(a),
		settingsCommand(a),
		jsonFlag(&cobra.Command{
			Use: "list", Short: "List the servers", Args: takes(0, 0),
			RunE: a.run(func(ctx context.Context, _ []string) error { return a.listServers(ctx, asJSON) }),
		}, &asJSON),
		&cobra.Command{
			Use: "remove NAME", Short: "Take a server out of every agent, and delete it with its secrets", Args: takes(1, 1),
			RunE: a.run(func(ctx context.Context, args []string) error { return a.removeServer(ctx, args[0]) }),
		},
		&cobra.Command{
			Use: "enable NAME", Short: "Give a server back to every agent", Args: takes(1, 1),
			RunE: a.run(func(ctx context.Context, args []string) error { return a.switchServer(ctx, args[0], true) }),
		},
		&cobra.Command{
			Use: "disable NAME", Short: "Take a server out of every agent, and keep its settings", Args: takes(1, 1),
			RunE: a.run(func(ctx context.Context, args []string) error { return a.switchServer(ctx, args[0], false) }),
		},
	)
}

func (a *app) listServers(ctx context.Context, asJSON bool) error {
	servers, err := a.registry.WithProfiles(ctx, false)
	switch {
	case err != nil:
		return err
	case asJSON:
		return printJSON(servers)
	case len(servers) == 0:
		say("No servers yet. Add one with `quiver mcp add`, or bring in your agents' with `quiver mcp import`.")
		return nil
	}
	rows := [][]string{{"NAME", "STATE", "TRANSPORT", "RUNS"}}
	for _, server := range servers {
		rows = append(rows, []string{server.Name, stateOf(server), string(server.Transport), server.Line()})
	}
	return printTable(rows)
}

func stateOf(server registry.Server) string {
	if server.Enabled {
		return "enabled"
	}
	return "disabled"
}

func (a *app) removeServer(ctx context.Context, name string) error {
	if p, isProfile, err := a.profileNamed(ctx, name); err != nil {
		return err
	} else if isProfile {
		return a.removeProfile(ctx, p)
	}
	if err := a.hub("").Remove(ctx, name); err != nil {
		return err
	}
	say("Removed %s.", name)
	return a.syncAll(ctx)
}

func (a *app) switchServer(ctx context.Context, name string, enabled bool) error {
	if p, isProfile, err := a.profileNamed(ctx, name); err != nil {
		return err
	} else if isProfile {
		return a.switchProfile(ctx, p.ID, enabled)
	}
	server, unlisted, err := a.hub("").Switch(ctx, name, enabled)
	if err != nil {
		return err
	}
	say("%s is %s.", name, stateOf(server))
	if unlisted {
		a.listOnce(ctx, server)
	}
	reports, err := a.syncAfter(ctx)
	if err != nil || enabled {
		return err
	}
	// An agent whose config could not be written still has the server.
	return syncStatus(reports)
}
