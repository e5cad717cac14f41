package webhook

import (
	"cmp"
	"encoding/base64"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/tidings/tidings/internal/problem"
	"github.com/tidings/tidings/internal/publication"
	"github.com/tidings/tidings/internal/subscription"
	"github.com/tidings/tidings/internal/template"
)

const (
	secretPrefix   = "whsec_"
	maxSecretBytes = 256
	maxURLBytes    = 4096
	redacted       = "redacted"

	lowestRate, highestRate = 0.0001, 1_000_000
	longestOverlap          = 365 * 24 * time.Hour

	// ShortestKeyBytes is the least that a secret's key should have.
	ShortestKeyBytes = 24
)

// Check refuses a webhook that could never be called. A host's name is not
// resolved here: the rule is applied to its addresses at each connection.
// No error repeats the URL or the secret.
func (s *Sender) Check(hook *subscription.Webhook) error {
	if err := s.checkURL(hook.URL); err != nil {
		return err
	}
	if hook.Secret != "" {
		_, err := standardwebhooks.NewWebhook(hook.Secret)
		if err != nil || !strings.HasPrefix(hook.Secret, secretPrefix) || len(hook.Secret) > maxSecretBytes {
			return problem.New(problem.InvalidRequest,
				"a webhook's secret is %s and then base64, at most %d characters in all; `openssl rand -base64 32` makes a good one", secretPrefix, maxSecretBytes)
		}
	}
	if s.formats[cmp.Or(hook.Format, subscription.FormatJSON)] == nil {
		return problem.New(problem.InvalidRequest, "%.40q is not a webhook format; use %s",
			hook.Format, strings.Join(slices.Sorted(maps.Keys(s.formats)), " or "))
	}
	switch {
	case hook.Rate != 0 && (hook.Rate < lowestRate || hook.Rate > highestRate):
		return invalid("a webhook's rate is from %g to %d requests a second", lowestRate, highestRate)
	case hook.SecretOverlap > longestOverlap:
		return invalid("a webhook's secret_overlap is at most %s", publication.FormatDuration(longestOverlap))
	}
	return cmp.Or(checkTemplate(hook), checkHeaders(hook))
}

func invalid(format string, args ...any) error {
	return problem.New(problem.InvalidRequest, format, args...)
}

func checkTemplate(hook *subscription.Webhook) error {
	if hook.Template == "" {
		return nil
	}
	if cmp.Or(hook.Format, subscription.FormatJSON) != subscription.FormatJSON {
		return invalid("a template is the whole body, so it cannot go with the format %q; remove one of them", hook.Format)
	}
	if _, err := template.Parse(hook.Template); err != nil {
		return invalid("consumer.%w", err)
	}
	return nil
}

// IsShort reports whether a secret, which Check has passed, has a shorter key than Standard Webhooks asks for.
func IsShort(secret string) bool {
	key, _ := base64.StdEncoding.DecodeString(strings.TrimPrefix(secret, secretPrefix))
	return len(key) < ShortestKeyBytes
}

func (s *Sender) checkURL(text string) error {
	if len(text) > maxURLBytes {
		return problem.New(problem.InvalidRequest, "a webhook's url is longer than the limit of %d bytes", maxURLBytes)
	}
	u, err := url.Parse(text)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" || !validPort(u.Port()) || strings.Contains(u.RawQuery, " ") {
		return problem.New(problem.InvalidRequest, "a webhook's url must be an http or https URL, such as https://example.com/hook")
	}
	if u.User.String() == redacted {
		return problem.New(problem.InvalidRequest, "this url is from a reply, which hides credentials; write them again")
	}
	if err := s.dialer.rule.CheckHost(u.Hostname()); err != nil {
		return problem.New(problem.WebhookRefused, "%w", err)
	}
	return nil
}

func validPort(text string) bool {
	port, err := strconv.ParseUint(text, 10, 16)
	return text == "" || err == nil && port != 0
}

// Redact returns a webhook's URL without its user name and password, either of
// which may be a token.
func Redact(text string) string {
	if !strings.Contains(text, "@") {
		return text
	}
	u, err := url.Parse(text)
	if err != nil {
		return redacted
	}
	if u.User == nil {
		return text
	}
	u.User = url.User(redacted)
	return u.String()
}
