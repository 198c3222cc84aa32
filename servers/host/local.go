package host

import (
	"context"
	"encoding/json"

	"github.com/mark3labs/mcp-go/mcp"

	"github.com/quiver/quiver/internal/rpc"
)

// Local is a client in this process, which meets a Handler exactly as a remote one would.
type Local struct {
	conn *Conn
	// Progress, if set, is given the params of each progress notification.
	Progress func(params rpc.Object)
}

// NewLocal connects to handler until ctx ends or Close is called.
func NewLocal(ctx context.Context, handler Handler) *Local {
	return &Local{conn: newConn(ctx, handler, func([]byte) error { return nil })}
}

// Close ends the connection and waits for its cleanups.
func (l *Local) Close() { l.conn.close() }

// Request sends one request in the newest revision. Only one may run at a time.
func (l *Local) Request(method string, params rpc.Object) (json.RawMessage, error) {
	meta := rpc.Object{
		{Key: mcp.MetaKeyProtocolVersion, Value: rpc.String(mcp.LATEST_PROTOCOL_VERSION)},
		{Key: mcp.MetaKeyClientCapabilities, Value: json.RawMessage("{}")},
		{Key: "progressToken", Value: json.RawMessage("1")},
	}
	back := localRoute{l, make(chan rpc.Message, 1)}
	l.conn.receive(context.Background(), rpc.Message{ID: json.RawMessage("1"), Method: method, Params: params.With("_meta", meta.JSON()).JSON()}.JSON(), back)
	return (<-back.response).Outcome()
}

type localRoute struct {
	*Local
	response chan rpc.Message
}

func (r localRoute) send(raw []byte) error {
	if message, _ := rpc.Parse(raw); message.Method == "notifications/progress" && r.Progress != nil {
		r.Progress(rpc.Split(message.Params))
	}
	return nil
}

func (r localRoute) finish(response rpc.Message) { r.response <- response }
