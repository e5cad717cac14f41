package subscription

import (
	"cmp"
	"strings"
	"time"
)

// Endpoint names what an owner's subscriptions to one URL share: a rate, and a
// wait that the URL has asked for. All chains share ChainURL.
func (w *Webhook) Endpoint(owner string) string {
	if owner == "" || w.Chained() {
		return w.URL
	}
	return w.URL + "\n" + owner // no URL has a line end
}

// URLOf returns the URL of an endpoint.
func URLOf(endpoint string) string {
	address, _, _ := strings.Cut(endpoint, "\n")
	return address
}

// SameOrigin reports whether two URLs agree in scheme, host and port.
func SameOrigin(a, b string) bool { return originOf(a) == originOf(b) }

func originOf(address string) string {
	scheme, host, _ := strings.Cut(address, "://")
	if end := strings.IndexAny(host, "/?#"); end >= 0 {
		host = host[:end]
	}
	host = host[strings.LastIndexByte(host, '@')+1:]
	usualPort := ":80"
	if strings.EqualFold(scheme, "https") {
		usualPort = ":443"
	}
	return strings.ToLower(scheme + "://" + strings.TrimSuffix(host, usualPort))
}

// DefaultOverlap is how long a replaced secret signs, unless SecretOverlap says otherwise.
const DefaultOverlap = 24 * time.Hour

func (w *Webhook) overlap() int64 { return int64(max(cmp.Or(w.SecretOverlap, DefaultOverlap), 0)) }

// KeepOldSecret sets OldSecret and OldSecretUntil in a webhook that replaces old,
// which may be nil, at the time now.
func (w *Webhook) KeepOldSecret(old *Webhook, now int64) {
	w.OldSecret, w.OldSecretUntil = "", 0
	if old == nil || old.Secret == "" || w.Secret == "" || !SameOrigin(old.URL, w.URL) {
		return
	}
	secret, replaced := old.Secret, now
	if w.Secret == old.Secret {
		if old.OldSecretUntil <= now {
			return
		}
		// A new overlap counts from the same change, so a leaked secret can be retired early.
		secret, replaced = old.OldSecret, old.OldSecretUntil-old.overlap()
	}
	if until := replaced + w.overlap(); until > now {
		w.OldSecret, w.OldSecretUntil = secret, until
	}
}
