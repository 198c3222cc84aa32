package upstream

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"maps"
	"reflect"
	"slices"
	"sync"

	"github.com/quiver/quiver/internal/fault"
	"github.com/quiver/quiver/internal/registry"
	"github.com/quiver/quiver/internal/rpc"
	"github.com/quiver/quiver/internal/upstream/catalog"
)

// Options adjust a Session.
type Options struct {
	// Stderr, if set, gets what a local server prints, with secrets masked.
	Stderr io.Writer
}

// Session is one server for one client. The server starts with the first
// request, and again after it has failed or its settings have changed.
type Session struct {
	hub        *Hub
	name       string
	downstream Downstream
	options    Options
	// pinned stands in for the registry's row.
	pinned *registry.Server

	ctx   context.Context
	close context.CancelFunc
	work  sync.WaitGroup

	mu      sync.Mutex
	seen    uint64
	server  registry.Server
	launch  *launch // nil until the settings have been read
	edited  bool
	current *conn
	// standing are the requests whose effect a restarted server must be told of again.
	standing map[string]rpc.Message
}

// Session prepares a session. It starts nothing.
func (h *Hub) Session(name string, downstream Downstream, options Options) *Session {
	s := &Session{hub: h, name: name, downstream: downstream, options: options, standing: map[string]rpc.Message{}}
	s.ctx, s.close = context.WithCancel(context.Background())
	return s
}

// Close returns when nothing of the server is left running.
func (s *Session) Close() {
	s.mu.Lock()
	s.close()
	s.mu.Unlock()
	s.work.Wait()
}

// Outdated stops a server that was edited, disabled or removed. It reports
// whether the settings have changed since it was last called.
func (s *Session) Outdated(ctx context.Context) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	_ = s.refreshLocked(ctx)
	edited := s.edited
	s.edited = false
	return edited
}

func (s *Session) refreshLocked(ctx context.Context) error {
	seen := s.hub.Changes.Count()
	if s.launch != nil && seen == s.seen {
		return nil
	}
	server, resolved, err := s.read(context.WithoutCancel(ctx))
	if s.current != nil && !reflect.DeepEqual(resolved, s.launch) {
		s.current.retire()
		s.edited = true
	}
	s.seen, s.server, s.launch = seen, server, resolved
	return err
}

func (s *Session) read(ctx context.Context) (server registry.Server, resolved *launch, err error) {
	if s.pinned != nil {
		server = *s.pinned
	} else if server, err = s.hub.Registry.Server(ctx, s.name); err != nil {
		return server, nil, err
	} else if !server.Enabled {
		return server, nil, fault.New(fault.Denied, "%s is switched off: the owner can run `quiver mcp enable %[1]s`", s.name)
	}
	resolved, err = s.hub.resolve(ctx, server)
	return server, resolved, err
}

// use runs fn on a started connection.
func (s *Session) use(ctx context.Context, caller Caller, fn func(*conn, *call, registry.Timeouts) error) error {
	s.mu.Lock()
	err := s.ctx.Err()
	if err == nil {
		err = s.refreshLocked(ctx)
	}
	if err != nil {
		s.mu.Unlock()
		return err
	}
	isNew := s.current == nil || s.current.retired.Load()
	if isNew {
		s.current = newConn(s.name, s.launch, introduce(caller.Describe()), s.downstream, s.options.Stderr)
	}
	c, server := s.current, s.server
	from := c.enter(caller)
	defer c.leave(from)
	if isNew {
		standing := slices.Collect(maps.Values(s.standing))
		s.work.Go(func() { s.run(c, server, standing) })
	}
	s.mu.Unlock()

	select {
	case <-c.opened:
	case <-ctx.Done():
		return ctx.Err()
	}
	if c.openErr != nil {
		return c.openErr
	}
	return fn(c, from, server.Timeouts.OrDefaults())
}

// run is the life of one connection. It belongs to no call, so a cancelled call does not abort a start.
func (s *Session) run(c *conn, server registry.Server, standing []rpc.Message) {
	defer context.AfterFunc(s.ctx, c.stop)()
	ctx, cancel := within(c.ctx, server.Timeouts.OrDefaults().Start, "start-timeout")
	if err := c.connect(ctx); err != nil {
		c.openErr = c.failure("did not start", err, "")
		c.retired.Store(true)
		c.stop()
	} else {
		for _, request := range standing {
			_, _ = c.request(ctx, &call{Caller: quietCaller{c.client}}, request.Method, rpc.Split(request.Params))
		}
	}
	cancel()
	close(c.opened)
	if c.openErr == nil && s.pinned == nil {
		s.updateCache(c, server)
	}
	<-c.ctx.Done()
	if c.transport != nil {
		c.transport.close()
	}
}

// updateCache corrects the catalog from a server that is running anyway.
func (s *Session) updateCache(c *conn, server registry.Server) {
	timeout := server.Timeouts.OrDefaults().List
	tools, err := c.list(c.ctx, catalog.Tools, timeout)
	if err != nil {
		return
	}
	if cached := s.hub.Cache().Load(s.name, nil); IsCurrent(cached, server) && cached.Problem == "" {
		// A client that lacks a capability may be shown fewer tools than there are.
		seesAll := c.client.Answers("roots") && c.client.Answers("sampling") && c.client.Answers("elicitation")
		if known := cached.Lists[catalog.Tools]; known.Digest == tools.Digest || !seesAll && known.Covers(tools) {
			return
		}
	}
	if listed, err := c.catalog(c.ctx, timeout); err == nil {
		_ = s.hub.save(server, listed)
	}
}

// Hello starts the server and returns what it says of itself.
func (s *Session) Hello(ctx context.Context, caller Caller) (hello Hello, err error) {
	err = s.use(ctx, caller, func(c *conn, _ *call, _ registry.Timeouts) error {
		hello = c.hello
		return nil
	})
	return hello, err
}

// List starts the server and returns one of its lists.
func (s *Session) List(ctx context.Context, caller Caller, kind catalog.Kind) (list *catalog.List, err error) {
	err = s.use(ctx, caller, func(c *conn, _ *call, timeouts registry.Timeouts) error {
		list, err = c.list(ctx, kind, timeouts.List)
		return err
	})
	return list, err
}

// Tools relays tools/list, without the entries that would make a client refuse the whole page.
func (s *Session) Tools(ctx context.Context, caller Caller, params rpc.Object) (json.RawMessage, error) {
	raw, err := s.Request(ctx, caller, "tools/list", params)
	if err != nil {
		return nil, err
	}
	page := rpc.Split(raw)
	tools := slices.DeleteFunc(rpc.Elements(page.Get("tools")), func(tool json.RawMessage) bool { return catalog.NewItem(catalog.Tools, tool) == nil })
	return page.With("tools", rpc.Array(tools)).JSON(), nil
}

// running returns the connection if the server is up, and never starts it.
func (s *Session) running() *conn {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.current == nil || s.current.retired.Load() {
		return nil
	}
	select {
	case <-s.current.opened:
		return s.current
	default:
		return nil
	}
}

// Notify passes a client's notification on, if the server is up.
func (s *Session) Notify(method string, params rpc.Object) {
	if c := s.running(); c != nil && !c.hello.Modern {
		go c.transport.send(c.ctx, rpc.Message{Method: method, Params: params.JSON()}) //nolint:errcheck // nobody awaits a notification
	}
}

// Request relays a request. The server's own refusal is an *rpc.Error.
func (s *Session) Request(ctx context.Context, caller Caller, method string, params rpc.Object) (result json.RawMessage, err error) {
	// Only what is known not to have arrived is sent again: to a server that died
	// while idle, or under a session that has expired.
	for _, last := range []bool{false, true} {
		err = s.use(ctx, caller, func(c *conn, from *call, timeouts registry.Timeouts) error {
			result, err = c.relay(ctx, from, method, params, timeouts)
			if last && rpc.WasNotSent(err) {
				return c.failure("could not be reached", err, " The call did not run.")
			}
			return err
		})
		if !rpc.WasNotSent(err) {
			break
		}
	}
	if err == nil && method != "tools/call" {
		s.remember(method, params)
	}
	return result, err
}

func (c *conn) relay(ctx context.Context, from *call, method string, params rpc.Object, timeouts registry.Timeouts) (json.RawMessage, error) {
	timeout, flag := timeouts.Call, "timeout"
	if method == "tools/list" {
		timeout, flag = timeouts.List, "list-timeout"
	}
	limited, cancel := within(ctx, timeout, flag)
	defer cancel()
	result, err := c.request(limited, from, method, params)
	if err == nil || ctx.Err() != nil {
		return result, err
	}
	if refusal, ok := errors.AsType[*rpc.Error](err); ok {
		return nil, c.masked(refusal)
	}
	c.retire()
	if rpc.WasNotSent(err) {
		return nil, err
	}
	return nil, c.failure("failed during the call", err, " The call may or may not have run, and was not retried; the next call restarts the server.")
}

func (c *conn) masked(refusal *rpc.Error) *rpc.Error {
	data, _ := rpc.Clean([]byte(c.output.mask.Replace(string(refusal.Data))))
	return &rpc.Error{Code: refusal.Code, Message: c.output.mask.Replace(refusal.Message), Data: data}
}

func (s *Session) remember(method string, params rpc.Object) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch key := params.Text("uri"); method {
	case "logging/setLevel", "resources/subscribe":
		s.standing[key] = rpc.Message{Method: method, Params: params.JSON()}
	case "resources/unsubscribe":
		delete(s.standing, key)
	}
}
