package httpapi

import (
	"net/http"

	"github.com/tidings/tidings/client"
	"github.com/tidings/tidings/internal/publication"
	"github.com/tidings/tidings/internal/subscription"
	"github.com/tidings/tidings/internal/webhook"
)

// mergeHeaders returns the headers of a webhook that moves from old to url. Those that
// a reply hid keep their values, but no value follows the webhook to another origin.
// With remove, none is kept.
func mergeHeaders(patch field, old *subscription.Webhook, url string, remove bool) (subscription.Headers, error) {
	if patch.raw[0] != '{' && !patch.null() {
		return "", patch.mustBe(`a JSON object, such as {"X-Api-Key":"…"}`)
	}
	hidden, values := old.Headers.Map(), map[string]string{}
	stays := subscription.SameOrigin(old.URL, url)
	if stays && !remove {
		values = old.Headers.Map()
	}
	if patch.null() {
		return subscription.NewHeaders(values), nil
	}
	named := map[string]bool{}
	for m := range publication.Members(patch.raw) {
		header := field{patch.path(), http.CanonicalHeaderKey(keyOf(m)), m.Value}
		if err := webhook.CheckHeader(header.name, ""); err != nil && !header.null() {
			return "", err
		}
		text, err := header.text()
		value, had := hidden[header.name]
		switch {
		case err != nil:
			return "", err
		case named[header.name]:
			return "", invalid("%.80q is given twice", header.path())
		case header.null():
			delete(values, header.name)
		case text != client.Redacted:
			values[header.name] = text
		case !had:
			return "", invalid("%.80q is from a reply, which hides the values of headers; write it again", header.path())
		case stays:
			values[header.name] = value
		}
		named[header.name] = true
	}
	return subscription.NewHeaders(values), nil
}

// namedHeaders returns those of the stored headers that a patch names.
func namedHeaders(patch field, stored subscription.Headers) subscription.Headers {
	if patch.raw[0] != '{' {
		return ""
	}
	values, named := stored.Map(), map[string]string{}
	for m := range publication.Members(patch.raw) {
		name := http.CanonicalHeaderKey(keyOf(m))
		if value, found := values[name]; found {
			named[name] = value
		}
	}
	return subscription.NewHeaders(named)
}

func wireHeaders(stored subscription.Headers) client.Headers {
	headers := stored.Map()
	for name := range headers {
		headers[name] = client.Redacted
	}
	return client.NewHeaders(headers)
}
