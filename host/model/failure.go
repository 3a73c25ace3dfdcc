package model

import (
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"cinch/host/model/wire"
	"cinch/internal/cli"
)

// A failure is an attempt that gave no reply.
type failure struct {
	// cause and advice are for the user.
	cause, advice string
	// status and body are what the provider answered, if it did.
	status int
	body   string
	// retries is how often a request that fails so is worth repeating.
	retries int
	// wait is the pause that the provider asked for.
	wait time.Duration
	// isEarly means that the provider has never answered, so its address is likely wrong.
	isEarly bool
}

// MayPass reports whether an error of [Chat.Ask] could go away by itself, unlike one of a key or of credit.
func MayPass(err error) bool {
	f, ok := errors.AsType[*failure](err)
	lasting := []int{http.StatusUnauthorized, http.StatusPaymentRequired, http.StatusForbidden, http.StatusNotFound}
	return ok && !f.isEarly && f.wait <= maxWait && !slices.Contains(lasting, f.status) && !outOfCredit().MatchString(f.body)
}

func (f *failure) Error() string {
	if f.advice == "" {
		return f.cause
	}
	return f.cause + "; " + f.advice
}

var (
	outOfCredit  = pattern(`insufficient_quota|(?i)credit balance|insufficient (credits|balance)`)
	clientsFault = pattern(`(?i)invalid_|BadRequest|authentication|permission|not_found|"code": ?"?40[0-4]\b`)
)

func (p *provider) rejected(response *http.Response, body []byte) *failure {
	f := &failure{status: response.StatusCode, body: string(body), wait: retryAfter(response.Header)}
	f.cause = fmt.Sprintf("%s answered %s", p.address, strings.TrimSpace(response.Status))
	if text := p.errorText(body); text != "" {
		f.cause += ": " + text
	}
	switch status := f.status; {
	case status == http.StatusPaymentRequired || outOfCredit().Match(body):
		f.advice = "add credit to the account"
	case (status == http.StatusUnauthorized || status == http.StatusForbidden) && p.KeyVariable == "":
		f.advice = "set providers." + p.name + ".keyVariable"
	case status == http.StatusUnauthorized || status == http.StatusForbidden:
		f.advice = "check " + p.KeyVariable
	case status == http.StatusNotFound && p.name == defaultProvider:
		f.advice = "check the model's name, and that " + p.URLVariable + " ends in /v1"
	case status == http.StatusNotFound:
		f.advice = "check the model's name, and " + p.URLVariable
	case status == http.StatusRequestTimeout || status == http.StatusConflict || status == http.StatusTooManyRequests || status >= http.StatusInternalServerError:
		if f.advice = "try again later"; response.Header.Get("X-Should-Retry") != "false" {
			f.retries = manyRetries
		}
	}
	return f
}

func (p *provider) unreachable(err error) *failure {
	f := &failure{cause: fmt.Sprintf("cannot reach the model at %s (%s)", p.address, p.redact(err.Error())), advice: "check that it is running, and " + p.URLVariable, retries: manyRetries}
	if f.isEarly = !p.hasAnswered.Load(); f.isEarly {
		f.retries = fewRetries
	}
	if errors.As(err, new(*tls.CertificateVerificationError)) || errors.Is(err, http.ErrSchemeMismatch) {
		f.retries = 0
	}
	return f
}

// unreadable explains an error of [wire.Format.Read].
func (p *provider) unreadable(err error) *failure {
	if alien, ok := errors.AsType[*wire.AlienError](err); ok {
		return &failure{cause: fmt.Sprintf("%s sent what is not a %s reply (%s)", p.address, p.format.Title, p.errorText(alien.Body)), advice: "check " + p.URLVariable}
	}
	reported, ok := errors.AsType[*wire.ReportedError](err)
	if !ok {
		return &failure{cause: "the model's reply broke off before its end, and none of it was acted on", advice: "try again", retries: manyRetries}
	}
	f := &failure{cause: fmt.Sprintf("%s reported an error: %s", p.address, p.errorText(reported.Body)), status: http.StatusOK, body: string(reported.Body)}
	if !clientsFault().MatchString(f.body) && !outOfCredit().MatchString(f.body) {
		f.advice, f.retries = "try again later", manyRetries
	}
	return f
}

func (p *provider) silent() *failure {
	return &failure{cause: p.address + " went silent", advice: "if it is only slow, raise providers." + p.name + ".idleSeconds", retries: fewRetries}
}

// errorText finds the message in any of the shapes that providers give errors.
func (p *provider) errorText(body []byte) string {
	text := string(body)
	var value any
	for _ = json.Unmarshal(body, &value); value != nil; {
		switch v := value.(type) {
		case string:
			text, value = v, nil
		case []any:
			value = append(v, nil)[0]
		case map[string]any:
			if value = v["message"]; value == nil {
				value = v["error"]
			}
		default:
			value = nil
		}
	}
	return strings.TrimSuffix(cli.OneLine(p.redact(text), 500), ".")
}

func (p *provider) redact(text string) string {
	for _, secret := range p.secrets() {
		if len(secret) >= 8 { // a placeholder such as "x" would garble the text
			text = strings.ReplaceAll(text, secret, "[redacted]")
		}
	}
	return text
}
