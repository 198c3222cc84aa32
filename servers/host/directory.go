package host

import (
	"context"
	"net/http"
	"strings"
	"sync"

	"github.com/quiver/quiver/internal/fault"
)

// Opener returns the server of a name and what shuts it down, or a fault.NotFound.
type Opener func(ctx context.Context, name string) (handler Handler, shutdown func(), err error)

// Directory serves many servers, at /servers/NAME/mcp and /servers/NAME/sse.
// Each is opened by its first request.
type Directory struct {
	ctx  context.Context
	open Opener

	mu        sync.Mutex
	endpoints map[string]*Endpoint
	shutdowns []func()
}

// NewDirectory returns a Directory whose connections end with ctx.
func NewDirectory(ctx context.Context, open Opener) *Directory {
	return &Directory{ctx: ctx, open: open, endpoints: map[string]*Endpoint{}}
}

func (d *Directory) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	name, transport, _ := strings.Cut(strings.TrimPrefix(r.URL.Path, "/servers/"), "/")
	if transport != "mcp" && transport != "sse" {
		http.Error(w, "a server is at /servers/NAME/mcp or /servers/NAME/sse", http.StatusNotFound)
		return
	}
	endpoint, err := d.endpoint(name)
	switch {
	case fault.CodeOf(err) == fault.NotFound:
		http.Error(w, err.Error(), http.StatusNotFound)
	case err != nil:
		http.Error(w, Explain("open "+name, err), http.StatusServiceUnavailable)
	case transport == "sse":
		endpoint.ServeSSE(w, r)
	default:
		endpoint.ServeStreamable(w, r)
	}
}

func (d *Directory) endpoint(name string) (*Endpoint, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.endpoints[name] == nil {
		handler, shutdown, err := d.open(d.ctx, name)
		if err != nil {
			return nil, err
		}
		d.endpoints[name] = NewEndpoint(d.ctx, handler)
		d.shutdowns = append(d.shutdowns, d.endpoints[name].Close, shutdown)
	}
	return d.endpoints[name], nil
}

// Close ends every connection, then every server.
func (d *Directory) Close() {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, shutdown := range d.shutdowns {
		shutdown()
	}
}
