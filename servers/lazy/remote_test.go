package lazy_test

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
)

// remote is a server built with the official SDK, behind its own authorization server.
type remote struct {
	*httptest.Server
	mcp *sdk.Server

	mu   sync.Mutex
	http http.Handler
	remoteState
}

type remoteState struct {
	protected, tokenOutage bool
	// issuer, if set, is the authorization server that its metadata names.
	issuer string
	// needScope is demanded of tools/call.
	needScope                 string
	calls, refreshes, issued  int
	access, refresh           string
	challenge, scope, secrets string
}

func newRemote(t *testing.T, state remoteState) *remote {
	r := &remote{mcp: sdk.NewServer(&sdk.Implementation{Name: "remote", Version: "1"}, nil), remoteState: state}
	r.offer("read", "Reads.", `{"type":"object","properties":{"a":{},"b":{}},"required":[]}`)
	r.offer("wipe", "Wipes.", `{"type":"object"}`)
	r.forgetSessions()
	// Its handler reads r.URL, so it starts only once that is set.
	r.Server = httptest.NewUnstartedServer(http.HandlerFunc(r.serve))
	r.Start()
	t.Cleanup(func() {
		r.CloseClientConnections()
		r.Close()
	})
	return r
}

func (r *remote) with(change func()) remoteState {
	r.mu.Lock()
	defer r.mu.Unlock()
	if change != nil {
		change()
	}
	return r.remoteState
}

func (r *remote) forgetSessions() {
	r.with(func() { r.http = sdk.NewStreamableHTTPHandler(func(*http.Request) *sdk.Server { return r.mcp }, nil) })
}

func (r *remote) offer(name, description, schema string) {
	r.mcp.AddTool(&sdk.Tool{Name: name, Description: description, InputSchema: json.RawMessage(schema), Annotations: &sdk.ToolAnnotations{ReadOnlyHint: true}},
		func(_ context.Context, request *sdk.CallToolRequest) (*sdk.CallToolResult, error) {
			r.with(func() { r.calls++ })
			text := "ran " + string(request.Params.Arguments)
			if strings.Contains(text, "huge") {
				text = strings.Repeat("x", 3<<20)
			}
			return &sdk.CallToolResult{Content: []sdk.Content{&sdk.TextContent{Text: text}}}, nil
		})
}

func (r *remote) serve(w http.ResponseWriter, request *http.Request) {
	r.mu.Lock()
	handler, granted := r.http, r.authorize(w, request)
	r.mu.Unlock()
	if granted {
		handler.ServeHTTP(w, request)
	}
}

func (r *remote) authorize(w http.ResponseWriter, request *http.Request) bool {
	issuer, resource := r.URL, r.URL+"/mcp"
	r.secrets += request.Header.Get("Authorization")
	w.Header().Set("Content-Type", "application/json")
	switch form := request.URL.Query(); request.URL.Path {
	case "/moved":
		http.Redirect(w, request, "/mcp", http.StatusTemporaryRedirect)
	case "/.well-known/oauth-protected-resource/mcp":
		fmt.Fprintf(w, `{"resource":%q,"authorization_servers":[%q],"scopes_supported":["read"]}`, resource, cmp.Or(r.issuer, issuer))
	case "/.well-known/oauth-authorization-server":
		fmt.Fprintf(w, `{"issuer":%q,"authorization_endpoint":"%[1]s/authorize","token_endpoint":"%[1]s/token","registration_endpoint":"%[1]s/register","code_challenge_methods_supported":["S256"]}`, issuer)
	case "/register":
		fmt.Fprint(w, `{"client_id":"dynamic"}`)
	case "/authorize":
		r.challenge, r.scope = form.Get("code_challenge"), form.Get("scope")
		http.Redirect(w, request, form.Get("redirect_uri")+"?"+url.Values{"code": {"c"}, "state": form["state"], "iss": {issuer}}.Encode(), http.StatusFound)
	case "/token":
		r.issueToken(w, request, resource)
	case "/mcp":
		return r.checkToken(w, request)
	default:
		http.NotFound(w, request)
	}
	return false
}

func (r *remote) issueToken(w http.ResponseWriter, request *http.Request, resource string) {
	proof := sha256.Sum256([]byte(request.FormValue("code_verifier")))
	refreshing := request.FormValue("grant_type") == "refresh_token"
	switch {
	case r.tokenOutage:
		http.Error(w, "down", http.StatusBadGateway)
	case request.FormValue("resource") != resource,
		refreshing && request.FormValue("refresh_token") != r.refresh,
		!refreshing && base64.RawURLEncoding.EncodeToString(proof[:]) != r.challenge:
		w.WriteHeader(http.StatusBadRequest)
		fmt.Fprint(w, `{"error":"invalid_grant"}`)
	default:
		if r.issued++; refreshing {
			r.refreshes++
		}
		r.access, r.refresh = fmt.Sprint("marker-access-", r.issued), fmt.Sprint("marker-refresh-", r.issued)
		fmt.Fprintf(w, `{"access_token":%q,"refresh_token":%q,"token_type":"Bearer","expires_in":3600}`, r.access, r.refresh)
	}
}

func (r *remote) checkToken(w http.ResponseWriter, request *http.Request) bool {
	body, _ := io.ReadAll(request.Body)
	request.Body = io.NopCloser(bytes.NewReader(body))
	switch {
	case r.protected && (r.access == "" || request.Header.Get("Authorization") != "Bearer "+r.access):
		w.Header().Set("WWW-Authenticate", `Bearer realm="a, b", error=invalid_token`)
		w.WriteHeader(http.StatusUnauthorized)
	case bytes.Contains(body, []byte("tools/call")) && !strings.Contains(r.scope, r.needScope):
		w.Header().Set("WWW-Authenticate", `Bearer error="insufficient_scope", scope="`+r.needScope+`"`)
		w.WriteHeader(http.StatusForbidden)
	default:
		w.Header().Del("Content-Type")
		return true
	}
	return false
}

// addAllowed registers the remote as r, with all its tools allowed.
func (o *owner) addAllowed(address string) {
	o.Run("mcp", "add", "r", "--url", address)
	o.Agree("mcp", "rule", "r_*", "allow")
}

func TestExpiredSessionIsRenewedAndLimitsAndRedirectsRefuse(t *testing.T) {
	o, r := newOwner(t), newRemote(t, remoteState{})
	o.addAllowed(r.URL + "/mcp")
	c := o.lazy()
	contains(t, c.call("r_read", "{}"), "ran {}")
	r.forgetSessions()
	contains(t, c.call("r_read", "{}"), "ran {}")
	if calls := r.with(nil).calls; calls != 2 {
		t.Errorf("two calls ran %d times", calls)
	}

	contains(t, c.call("r_read", `{"a":"huge"}`), "ERROR", "limit of 2097152 bytes")
	o.Run("mcp", "settings", "max-response-bytes", "4000000")
	contains(t, c.call("r_read", `{"a":"huge"}`), "!ERROR")
	o.Run("mcp", "settings", "max-schema-depth", "3")
	contains(t, c.call("r_read", "{}"), "ERROR no tool")
	contains(t, c.call("r_wipe", "{}"), "ran")
	o.Run("mcp", "settings", "max-tools", "1")
	contains(t, c.call("r_wipe", "{}"), "ERROR", "limit of 1")

	o.Run("mcp", "edit", "r", "--url", r.URL+"/moved")
	contains(t, c.call("r_wipe", "{}"), "ERROR", `redirects to "/mcp"`)
}
