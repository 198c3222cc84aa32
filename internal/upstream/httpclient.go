package upstream

import (
	"errors"
	"fmt"
	"maps"
	"net"
	"net/http"

	"github.com/quiver/quiver/internal/rpc"
)

// httpClient returns the client for one remote server. It follows no redirect,
// which would take the server's headers elsewhere.
func (c *conn) httpClient() *http.Client {
	return &http.Client{Transport: roundTripper(func(request *http.Request) (*http.Response, error) {
		request = request.Clone(request.Context())
		maps.Copy(request.Header, c.launch.headers)
		response, err := http.DefaultTransport.RoundTrip(request)
		if dial, ok := errors.AsType[*net.OpError](err); ok && dial.Op == "dial" {
			return nil, rpc.NotSent(err)
		} else if err != nil {
			return nil, err
		}
		switch response.StatusCode {
		case http.StatusMovedPermanently, http.StatusFound, http.StatusSeeOther, http.StatusTemporaryRedirect, http.StatusPermanentRedirect:
			err = fmt.Errorf("it redirects to %q: register that URL if you trust it", response.Header.Get("Location"))
		case http.StatusUnauthorized:
			err = errors.New("it answered HTTP 401: check its credentials")
		default:
			return response, nil
		}
		_ = response.Body.Close()
		return nil, rpc.NotSent(err)
	})}
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(request *http.Request) (*http.Response, error) { return f(request) }
