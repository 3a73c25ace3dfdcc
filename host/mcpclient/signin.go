package mcpclient

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"

	"github.com/modelcontextprotocol/go-sdk/auth"
	"github.com/modelcontextprotocol/go-sdk/auth/extauth"
	"github.com/modelcontextprotocol/go-sdk/oauthex"
	"golang.org/x/oauth2"

	"cinch/internal/config"
)

// signIn gets a new token, and stores it. Unless the client signs in as itself,
// nothing is contacted or opened before the user agrees.
func (a *authorizer) signIn(ctx context.Context, c challenge) error {
	var l login
	var err error
	s := a.server
	switch question := fmt.Sprintf("The server %q (%s) asks you to sign in. Open your browser?", s.name, a.site()); {
	case a.launch.OAuth.GrantType == config.ClientCredentials:
		l, err = a.signInAsClient(ctx, c)
	case s.hasConsent || s.ask(ctx, question, emptyForm()).Accepted:
		defer s.awaitUser(ctx)()
		l, err = a.signInAsUser(ctx, c)
	default:
		_ = a.stored.update(ctx, func(l *login) error { // without it, login meets only a challenge to the handshake
			l.Challenge = &c
			return nil
		})
		return fmt.Errorf("it needs you to sign in; %w", s.runLogin())
	}
	if err != nil {
		// Not wrapped: the address of an authorization server is worth showing.
		return fmt.Errorf(`the sign-in failed: %s; it may need a "clientId" under "oauth", or a key in "headers"`, err.Error())
	}
	return a.stored.update(ctx, func(stored *login) error {
		*stored, stored.Challenge = l, &c
		return nil
	})
}

// site names the server's host, with its inputs filled in.
func (a *authorizer) site() string {
	address, err := url.Parse(a.launch.URL)
	if err != nil {
		return a.server.config().Target
	}
	return a.server.secrets.redact(address.Scheme + "://" + address.Host)
}

func (a *authorizer) client() *oauthex.ClientCredentials {
	o := a.launch.OAuth
	if o.ClientID == "" {
		return nil
	}
	client := &oauthex.ClientCredentials{ClientID: o.ClientID}
	if o.ClientSecret != "" {
		client.ClientSecretAuth = &oauthex.ClientSecretAuth{ClientSecret: o.ClientSecret}
	}
	return client
}

func (a *authorizer) signInAsClient(ctx context.Context, c challenge) (l login, err error) {
	handler, err := extauth.NewClientCredentialsHandler(&extauth.ClientCredentialsHandlerConfig{Credentials: a.client(), HTTPClient: authClient})
	if err == nil {
		l.Token, err = a.authorize(ctx, handler, c)
	}
	return l, err
}

func (a *authorizer) signInAsUser(ctx context.Context, c challenge) (l login, err error) {
	back, err := listenForRedirect(a.launch.OAuth.CallbackPort)
	if err != nil {
		return l, err
	}
	defer back.close()
	options := &auth.AuthorizationCodeHandlerConfig{
		Client: authClient, RedirectURL: back.url, PreregisteredClient: a.client(), RequestRefreshToken: true, AcceptUnadvertisedIss: true,
		DynamicClientRegistrationConfig: &auth.DynamicClientRegistrationConfig{Metadata: &oauthex.ClientRegistrationMetadata{
			ClientName: "cinch", RedirectURIs: []string{back.url}, TokenEndpointAuthMethod: "none",
			GrantTypes: []string{"authorization_code", "refresh_token"}, ResponseTypes: []string{"code"},
		}},
		ScopeFilter: func(scopes []string) []string {
			if c.Status == http.StatusForbidden { // a step up must not lose what was granted
				scopes = slices.Compact(slices.Sorted(slices.Values(slices.Concat(a.stored.load().Scopes, scopes))))
			}
			return scopes
		},
		AuthorizationCodeFetcher: func(ctx context.Context, args *auth.AuthorizationArgs) (*auth.AuthorizationResult, error) {
			page, err := url.Parse(args.URL)
			if err != nil || page.Scheme != "https" && page.Scheme != "http" {
				return nil, errors.New("its sign-in page is not a web address")
			}
			l.Resource = page.Query().Get("resource")
			return back.await(ctx, page.Query().Get("state"), func() {
				a.server.pool.notice("to sign in to the server %q, visit %s", a.server.name, page)
				a.server.pool.options.Browse(page.String())
			})
		},
		NewTokenSource: func(_ context.Context, grant *oauth2.Config, token *oauth2.Token) (oauth2.TokenSource, error) {
			l.ClientID, l.ClientSecret, l.Scopes = grant.ClientID, grant.ClientSecret, grant.Scopes
			l.TokenURL, l.AuthStyle = grant.Endpoint.TokenURL, grant.Endpoint.AuthStyle
			return oauth2.StaticTokenSource(token), nil
		},
	}
	if address := a.launch.OAuth.ClientMetadataURL; address != "" {
		options.ClientIDMetadataDocumentConfig = &auth.ClientIDMetadataDocumentConfig{URL: address}
	}
	handler, err := auth.NewAuthorizationCodeHandler(options)
	if err == nil {
		l.Token, err = a.authorize(ctx, handler, c)
	}
	return l, err
}

// authorize shows the SDK's handler a challenge to the server's URL, less the
// query, which is no part of a resource's name.
func (a *authorizer) authorize(ctx context.Context, handler auth.OAuthHandler, c challenge) (*oauth2.Token, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, a.launch.URL, nil)
	if err != nil {
		return nil, err
	}
	request.URL.RawQuery, request.URL.Fragment = "", ""
	response := &http.Response{StatusCode: c.Status, Header: http.Header{"Www-Authenticate": c.Header}, Body: http.NoBody}
	if err := handler.Authorize(ctx, request, response); err != nil {
		return nil, err
	}
	source, err := handler.TokenSource(ctx)
	if err != nil || source == nil {
		return nil, errors.Join(errors.New("no token was issued"), err)
	}
	return source.Token()
}
