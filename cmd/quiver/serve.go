package main

import (
	"cmp"
	"context"
	"fmt"
	"net/http"

	"github.com/spf13/cobra"

	"github.com/quiver/quiver/internal/fault"
	"github.com/quiver/quiver/internal/upstream"
	"github.com/quiver/quiver/servers/host"
	"github.com/quiver/quiver/servers/proxy"
)

func serveCommand(a *app) *cobra.Command {
	var flags listenFlags
	cmd := &cobra.Command{
		Use: "serve", Short: "Serve every server over HTTP and SSE", Args: takes(0, 0),
		RunE: a.run(func(ctx context.Context, _ []string) error { return a.serve(ctx, &flags) }),
	}
	flags.register(cmd.Flags(), "127.0.0.1:7420")
	return cmd
}

func (a *app) serve(ctx context.Context, flags *listenFlags) error {
	l, err := flags.listen(ctx, a)
	if err != nil {
		return err
	}
	servers := host.NewDirectory(ctx, a.openServer)
	defer servers.Close()
	mux := http.NewServeMux()
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	mux.Handle("/servers/", l.guard.RequireToken(servers))

	say("Quiver is serving at %s (Ctrl-C stops it)\n", l.url)
	for _, server := range ownServers {
		if !server.perProfile {
			say("  %s/servers/%s/mcp", l.url, server.name)
		}
	}
	say("  %s/servers/NAME/mcp, for each server in `quiver mcp list`", l.url)
	say("\nFor SSE, end a URL with /sse in place of /mcp.")
	l.sayToken()
	say("\nTry it:\n\n%s\n", l.exampleCall())
	return host.Serve(ctx, l, l.guard.CheckOrigin(mux))
}

func (l *listening) exampleCall() string {
	authorization := ""
	if l.shownToken != "" {
		authorization = fmt.Sprintf(` -H "Authorization: Bearer %s"`, l.shownToken)
	}
	return fmt.Sprintf(`  curl %s/servers/lazy/mcp%s \
    --json '{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":"2025-11-25"}}'`, l.url, authorization)
}

// openServer finds a registered server, else one of Quiver's own by any name that a person might call it.
func (a *app) openServer(ctx context.Context, name string) (host.Handler, func(), error) {
	if p, isProfile, err := a.profileNamed(ctx, name); err != nil {
		return nil, nil, err
	} else if isProfile {
		server := databaseServer.open(a, serverOptions{profile: p.ID})
		return server, server.Shutdown, nil
	}
	registered, err := a.registry.Server(ctx, name)
	if err == nil && !registered.Builtin {
		return proxy.New(a.hub(""), name, upstream.Options{}), func() {}, nil
	}
	for _, own := range ownServers {
		if own.answersTo(name) && own.perProfile {
			return nil, nil, fault.New(fault.NotFound, "name one database, such as db-p1: see `quiver db list`")
		} else if own.answersTo(name) {
			server := own.open(a, serverOptions{})
			return server, server.Shutdown, nil
		}
	}
	return nil, nil, cmp.Or(err, fault.New(fault.NotFound, "this Quiver has no server %s", name))
}
