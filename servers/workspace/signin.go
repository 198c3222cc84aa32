package workspace

import (
	"io"
	"net/http"
	"strings"

	"github.com/quiver/quiver/internal/fault"
	"github.com/quiver/quiver/internal/signin"
	"github.com/quiver/quiver/servers/host"
)

const cookieName = "quiver_person"

// Opening a link does not spend it, since chat programs open links to preview them.
const signInPage = `<!doctype html><html lang="en"><meta charset="utf-8"><title>Sign in to Quiver</title>
<form method="post"><p>This link works once. <button autofocus>Sign in</button></form></html>
`

func (e *Endpoint) mountSignIn(mux *http.ServeMux) {
	mux.HandleFunc("GET /sign-in", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/html; charset=utf-8")
		w.Header().Set("Content-Security-Policy", "default-src 'none'; form-action 'self'; frame-ancestors 'none'")
		w.Header().Set("Cache-Control", "no-store")
		_, _ = io.WriteString(w, signInPage)
	})
	mux.HandleFunc("POST /sign-in", func(w http.ResponseWriter, r *http.Request) {
		session, err := e.service.SignIn(r.Context(), r.URL.Query().Get("token"))
		if err != nil {
			http.Error(w, host.Explain("sign in", err), statusOf(fault.CodeOf(err)))
			return
		}
		setCookie(w, r, session.Cookie, int(signin.Life.Seconds()))
		_, _ = io.WriteString(w, "You are signed in.\n")
	})
	mux.HandleFunc("POST /sign-out", func(w http.ResponseWriter, r *http.Request) {
		if cookie, err := r.Cookie(cookieName); err == nil {
			if err := e.service.SignOut(r.Context(), cookie.Value); err != nil {
				http.Error(w, host.Explain("sign out", err), http.StatusServiceUnavailable)
				return
			}
		}
		setCookie(w, r, "", -1)
	})
}

func setCookie(w http.ResponseWriter, r *http.Request, value string, seconds int) {
	secure := r.TLS != nil || r.Header.Get("X-Forwarded-Proto") == "https"
	http.SetCookie(w, &http.Cookie{Name: cookieName, Value: value, Path: "/", MaxAge: seconds, HttpOnly: true, Secure: secure, SameSite: http.SameSiteStrictMode}) //nolint:gosec // loopback has no TLS
}

// personsCookie counts only on REST, and with a type that no other site's form can send.
func personsCookie(r *http.Request) string {
	cookie, err := r.Cookie(cookieName)
	if err != nil || !strings.HasPrefix(r.URL.Path, "/v1/") || !strings.HasPrefix(r.Header.Get("Content-Type"), jsonType) {
		return ""
	}
	return cookie.Value
}
