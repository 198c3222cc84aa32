package upstream

import (
	"cmp"
	"context"
	"net/url"

	"github.com/quiver/quiver/internal/registry"
	"github.com/quiver/quiver/internal/upstream/oauth"
)

// BeginSignIn prepares the owner's sign-in to a remote server. The browser will come back to redirect.
func (h *Hub) BeginSignIn(ctx context.Context, server registry.Server, redirect string) (*oauth.Attempt, error) {
	account, err := h.Account(ctx, server)
	if err != nil {
		return nil, err
	}
	settings := oauth.Settings{
		ClientID: server.OAuth.ClientID, MetadataURL: server.OAuth.MetadataURL, Scope: server.OAuth.Scope,
		Issuer: cmp.Or(server.OAuth.Issuer, server.OAuth.BoundIssuer),
	}
	for _, part := range server.OAuth.ClientSecret.Parts() {
		text, err := h.resolvePart(ctx, part)
		if err != nil {
			return nil, err
		}
		settings.ClientSecret += text
	}
	// Being refused is how we learn where the metadata is, and which scopes to ask for.
	_, _ = h.Survey(ctx, server)
	return account.Begin(ctx, settings, redirect)
}

// FinishSignIn takes the query that the browser came back with, and returns the server as it is afterwards.
func (h *Hub) FinishSignIn(ctx context.Context, name string, attempt *oauth.Attempt, query url.Values) (registry.Server, error) {
	if err := attempt.Finish(ctx, query); err != nil {
		return registry.Server{}, err
	}
	return h.Registry.Update(ctx, name, func(server *registry.Server) error {
		if server.OAuth.Used = true; server.OAuth.ClientID != "" {
			server.OAuth.BoundIssuer = attempt.Grant.Issuer
		}
		return nil
	})
}
