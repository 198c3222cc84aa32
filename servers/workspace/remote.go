package workspace

import (
	"context"
	"encoding/json"

	"github.com/quiver/quiver/internal/rpc"
	"github.com/quiver/quiver/internal/upstream"
	"github.com/quiver/quiver/internal/workspace/laptop"
	"github.com/quiver/quiver/servers/host"
	"github.com/quiver/quiver/servers/proxy"
)

// remote relays to a profile's endpoint, and keeps the profile out of the model's sight.
type remote struct {
	relay   *proxy.Server
	profile laptop.Profile
}

// Remote returns the server of the workspace that a profile leads to.
func Remote(hub *upstream.Hub, profile laptop.Profile) host.Handler {
	endpoint := profile.Server()
	return remote{proxy.New(hub, endpoint.Name, upstream.Options{Own: &endpoint}), profile}
}

func (r remote) Handle(ctx context.Context, request *host.Request) (json.RawMessage, error) {
	if request.Method == "tools/call" {
		if arguments := request.Params.Get("arguments"); arguments == nil || arguments[0] == '{' {
			filled := rpc.Split(arguments).With("workspace_id", rpc.String(r.profile.Workspace)).With("region", rpc.String(r.profile.Region))
			request.Params = request.Params.With("arguments", filled.JSON())
		}
	}
	result, err := r.relay.Handle(ctx, request)
	if request.Method != "tools/list" || err != nil {
		return result, err
	}
	page := rpc.Split(result)
	tools := rpc.Elements(page.Get("tools"))
	for i, raw := range tools {
		tool := rpc.Split(raw)
		input := tool.Object("inputSchema")
		tools[i] = tool.With("inputSchema", input.With("properties", input.Object("properties").Without("workspace_id", "region").JSON()).JSON()).JSON()
	}
	return page.With("tools", rpc.Array(tools)).JSON(), nil
}
