package upstream

import (
	"context"
	"encoding/json"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/mark3labs/mcp-go/mcp"

	"github.com/quiver/quiver/internal/rpc"
	"github.com/quiver/quiver/internal/upstream/catalog"
)

// liveList is a running server's list, asked for again after it says that it has changed.
type liveList struct {
	asking sync.Mutex
	fresh  atomic.Bool
	last   atomic.Pointer[catalog.List]
}

func (c *conn) list(ctx context.Context, kind catalog.Kind, timeout time.Duration) (*catalog.List, error) {
	live := &c.lists[kind]
	live.asking.Lock()
	defer live.asking.Unlock()
	// Marked first, so that a change during the listing is not missed.
	if live.fresh.Swap(true) {
		return live.last.Load(), nil
	}
	ctx, cancel := within(ctx, timeout, "list-timeout")
	defer cancel()
	items, err := c.fetch(ctx, kind)
	if err != nil {
		live.fresh.Store(false)
		if _, refused := errors.AsType[*rpc.Error](err); !refused && kind == catalog.Tools && !errors.Is(err, context.Canceled) {
			c.retire()
		}
		return nil, c.failure("did not list its "+kind.Wire().Capability, err, "")
	}
	list := catalog.NewList(items)
	if last := live.last.Load(); last == nil || last.Digest != list.Digest {
		live.last.Store(list)
	}
	return live.last.Load(), nil
}

func (c *conn) fetch(ctx context.Context, kind catalog.Kind) ([]*catalog.Item, error) {
	declared := c.hello.Offers(kind.Wire().Capability)
	// Some servers have tools and forget to declare them.
	if !declared && kind != catalog.Tools {
		return nil, nil
	}
	items, err := catalog.Collect(kind, func(method string, params rpc.Object) (json.RawMessage, error) {
		return c.request(ctx, &call{Caller: quietCaller{c.client}}, method, params)
	})
	if refusal, ok := errors.AsType[*rpc.Error](err); ok && (refusal.Code == rpc.CodeNoMethod || !declared) {
		return nil, nil
	}
	for i, item := range items {
		items[i] = c.usable(item)
	}
	return items, err
}

// usable drops a tool whose x-mcp-header annotations are invalid, as a modern HTTP client must.
func (c *conn) usable(item *catalog.Item) *catalog.Item {
	if item != nil && c.hello.Modern && c.isRemote() && mcp.ValidateParamHeaderAnnotations(&mcp.Tool{RawInputSchema: item.InputSchema()}) != nil {
		return nil
	}
	return item
}

// catalog lists all that the server offers. Only its tools must succeed.
func (c *conn) catalog(ctx context.Context, timeout time.Duration) (*catalog.Catalog, error) {
	listed := catalog.Empty()
	for kind := range catalog.Kinds {
		if list, err := c.list(ctx, kind, timeout); err == nil {
			listed.Lists[kind] = list
		} else if kind == catalog.Tools || ctx.Err() != nil {
			return nil, err
		}
	}
	return listed, nil
}
