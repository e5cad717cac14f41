package webhook

import (
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/tidings/tidings/internal/subscription"
)

const maxHeaders, maxHeadersBytes = 32, 16 << 10

// checkHeaders never repeats a value.
func checkHeaders(hook *subscription.Webhook) error {
	if hook.Headers == "" {
		return nil
	}
	headers := hook.Headers.Map()
	if len(headers) > maxHeaders || len(hook.Headers) > maxHeadersBytes {
		return invalid("a webhook may have at most %d headers, of %d bytes in all", maxHeaders, maxHeadersBytes)
	}
	for _, name := range slices.Sorted(maps.Keys(headers)) {
		if err := CheckHeader(name, headers[name]); err != nil {
			return err
		}
	}
	if _, authorizes := headers["Authorization"]; authorizes {
		if u, err := url.Parse(hook.URL); err == nil && u.User != nil {
			return invalid("the url's user name and password are sent as the header Authorization; give those or that header, not both")
		}
	}
	return nil
}

// CheckHeader refuses a header that a webhook may not have. Its error never repeats the value.
func CheckHeader(name, value string) error {
	// What follows a stray colon or space may well be the value.
	if end := strings.IndexFunc(name, isNotInName); end >= 0 || name == "" {
		return invalid("a header's name has only letters, digits and marks such as -; the one that starts %.40q does not", name[:max(end, 0)])
	}
	switch http.CanonicalHeaderKey(name) {
	case "Webhook-Id", "Webhook-Timestamp", "Webhook-Signature":
		return invalid("the header %s belongs to the signature, and cannot be set", name)
	case "Host":
		return invalid("the header %s comes from the url, and cannot be set", name)
	case "Content-Length", "Content-Encoding", "Transfer-Encoding", "Connection", "Proxy-Connection", "Keep-Alive", "Te", "Trailer", "Upgrade", "Expect":
		return invalid("the header %s says how the request is sent, and cannot be set", name)
	}
	if strings.ContainsFunc(value, func(r rune) bool { return r < ' ' && r != '\t' || r == 0x7f }) {
		return invalid("the value of the header %.80s has a line end or another control character", name)
	}
	return nil
}

func isNotInName(r rune) bool {
	return r <= ' ' || r > '~' || strings.ContainsRune(`"(),/:;<=>?@[\]{}`, r)
}
