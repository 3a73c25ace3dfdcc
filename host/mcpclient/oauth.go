package mcpclient

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"

	"cinch/internal/config"
)

// authClient talks to authorization servers, which get none of a server's headers.
var authClient = &http.Client{Timeout: 30 * time.Second}

// A login is what is stored of a sign-in.
type login struct {
	Token  *oauth2.Token `json:"token,omitempty"`
	Scopes []string      `json:"scopes,omitempty"`
	// Challenge is the latest, met or not. Some servers challenge only a call,
	// which [Login] cannot make.
	Challenge *challenge `json:"challenge,omitempty"`

	// What a refresh needs:
	ClientID     string           `json:"clientId,omitempty"`
	ClientSecret string           `json:"clientSecret,omitempty"`
	TokenURL     string           `json:"tokenUrl,omitempty"`
	AuthStyle    oauth2.AuthStyle `json:"authStyle,omitempty"`
	Resource     string           `json:"resource,omitempty"`
}

func (l login) accessToken() string { return cmp.Or(l.Token, &oauth2.Token{}).AccessToken }
func (l login) canRefresh() bool {
	return l.Token != nil && l.Token.RefreshToken != "" && l.TokenURL != ""
}

// storedLogin is keyed by the URL, so a token goes only to the server that it is for,
// and by the headers' names, so that an entry that gains a key starts afresh.
func storedLogin(launch config.Launch) credential[login] {
	return credentialFor[login]("oauth", launch.URL, launch.OAuth.ClientID, strings.Join(slices.Sorted(maps.Keys(launch.Headers)), " "))
}

// A challenge is a server's demand for a token, or for one of a wider scope.
type challenge struct {
	Status int      `json:"status"`
	Header []string `json:"header,omitempty"`
}

func challengeOf(response *http.Response) challenge {
	return challenge{response.StatusCode, response.Header.Values("WWW-Authenticate")}
}

func isChallenge(response *http.Response) bool {
	c := challengeOf(response)
	return c.Status == http.StatusUnauthorized || c.Status == http.StatusForbidden && strings.Contains(strings.Join(c.Header, ""), "insufficient_scope")
}

// An authorizer supplies the OAuth tokens of one connection. It reads the store
// for each request, and so sees what other processes do to it.
type authorizer struct {
	server *server
	launch config.Launch
	stored credential[login]

	renewing turnstile
	// refusal is why the last sign-in failed, and refusedIn marks the operation
	// that wanted it. One operation does not ask twice.
	refusal   error
	refusedIn *watchdog
}

func newAuthorizer(s *server, launch config.Launch) *authorizer {
	return &authorizer{server: s, launch: launch, stored: storedLogin(launch), renewing: newTurnstile()}
}

// token returns the access token, refreshed if it has expired, or "".
func (a *authorizer) token(ctx context.Context) (string, error) {
	if a == nil {
		return "", nil
	}
	l := a.stored.load()
	if l.canRefresh() && !l.Token.Valid() {
		if err := a.refresh(ctx, l.accessToken()); err != nil {
			return "", err
		}
		l = a.stored.load()
	}
	a.server.secrets.add(l.accessToken())
	return l.accessToken(), nil
}

// refresh replaces a stale token, or drops it if the authorization server says no.
func (a *authorizer) refresh(ctx context.Context, stale string) error {
	// Once a refresh token is spent, its successor must be saved.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 2*authClient.Timeout)
	defer cancel()
	return a.stored.update(ctx, func(l *login) error {
		if l.accessToken() != stale || !l.canRefresh() {
			return nil
		}
		a.server.secrets.add(l.Token.RefreshToken, l.ClientSecret)
		// The library's own refresh cannot send the resource, which MCP requires.
		grant := clientcredentials.Config{
			ClientID: l.ClientID, ClientSecret: l.ClientSecret, TokenURL: l.TokenURL, AuthStyle: l.AuthStyle,
			EndpointParams: url.Values{"grant_type": {"refresh_token"}, "refresh_token": {l.Token.RefreshToken}, "resource": {l.Resource}},
		}
		token, err := grant.Token(context.WithValue(ctx, oauth2.HTTPClient, authClient))
		if denial, ok := errors.AsType[*oauth2.RetrieveError](err); ok && isFinal(denial.Response.StatusCode) {
			err = nil
		}
		if l.Token = token; err != nil {
			return fmt.Errorf("its sign-in cannot be refreshed now: %w", err)
		}
		return nil
	})
}

func isFinal(status int) bool {
	return status < http.StatusInternalServerError && status != http.StatusTooManyRequests
}

// renew meets a challenge to the rejected token, after that many renewals for the same request.
func (a *authorizer) renew(ctx context.Context, rejected string, c challenge, renewals int) error {
	defer watchdogOf(ctx).hold()()
	if err := a.renewing.enter(ctx); err != nil {
		return err
	}
	defer a.renewing.leave()
	l := a.stored.load()
	switch isStale := c.Status == http.StatusUnauthorized; {
	case a.refusal != nil && a.refusedIn == watchdogOf(ctx):
		return a.refusal
	case renewals == 0 && l.accessToken() != rejected && l.Token != nil:
		return nil
	case renewals == 0 && isStale && l.canRefresh():
		if err := a.refresh(ctx, rejected); err != nil || a.stored.load().Token != nil {
			return err
		}
	}
	err := fmt.Errorf("it refuses even a new token (%s); check the account's rights, or %w", http.StatusText(c.Status), a.server.runLogin())
	if renewals == 0 {
		if err = a.signIn(ctx, c); err == nil {
			return nil
		}
	}
	a.refusal, a.refusedIn = setupError{err}, watchdogOf(ctx)
	return a.refusal
}
