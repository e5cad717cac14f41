package httpapi

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/tidings/tidings/client"
	"github.com/tidings/tidings/internal/publication"
	"github.com/tidings/tidings/internal/subscription"
	"github.com/tidings/tidings/internal/template"
	"github.com/tidings/tidings/internal/webhook"
)

var (
	// webhookFields are those that mean nothing without a URL.
	webhookFields  = []string{"secret", "batch", "format", "headers", "rate", "secret_overlap"}
	consumerFields = slices.Concat([]string{"inbox", "url", "publish", "template"}, webhookFields)
)

func mergeConsumer(patch field, c *subscription.Consumer) error {
	if patch.null() {
		*c = subscription.Consumer{}
		return nil
	}
	publish, err := patch.member("publish").flag()
	if err != nil {
		return err
	}
	var hook subscription.Webhook
	// A webhook's settings mean nothing to a chain, but either can have a template.
	switch old := c.Webhook; {
	case old == nil:
	case old.Chained() && !patch.member("url").null(), !old.Chained() && publish:
		hook.Template = old.Template
	default:
		hook = *old
	}
	named, before := map[string]bool{}, hook
	err = patch.members(consumerFields, func(f field) (err error) {
		switch named[f.name] = !f.null(); {
		case f.name == "inbox":
			c.Inbox, err = f.filledText()
		case f.name != "publish":
			err = mergeWebhook(f, &hook)
		case !publish && hook.Chained():
			hook.URL = ""
		}
		return err
	})
	if headers := patch.member("headers"); err == nil {
		given, mentioned := named["headers"]
		hook.Headers, err = mergeHeaders(headers, &before, hook.URL, mentioned && !given)
	}
	if publish {
		hook.URL = subscription.ChainURL
	}
	misplaced := slices.IndexFunc(webhookFields, func(name string) bool { return named[name] })
	switch {
	case err != nil:
		return err
	case named["inbox"] && named["url"]:
		return invalid(`a consumer has an "inbox" or a "url", not both`)
	case publish && (named["inbox"] || named["url"]):
		return invalid(`a consumer with "publish" has no "inbox" or "url"`)
	case !named["inbox"] && hook.URL != "" && (misplaced < 0 || !hook.Chained()):
		*c = subscription.Consumer{Webhook: &hook}
	case named["secret"] || named["batch"] || named["format"]:
		return invalid(`"secret", "batch" and "format" are for a webhook, and the consumer has no "url"`)
	case misplaced >= 0:
		return invalid(`%q is for a webhook, and the consumer has no "url"`, webhookFields[misplaced])
	case named["template"]:
		return invalid(`a "template" needs a consumer with a "url" or with "publish"`)
	default:
		c.Webhook = nil
	}
	return nil
}

func mergeWebhook(f field, hook *subscription.Webhook) (err error) {
	switch f.name {
	case "url":
		err = mergeURL(f, hook)
	case "secret":
		hook.Secret, err = f.filledText()
	case "batch":
		hook.Batch, err = f.count()
	case "format":
		hook.Format, err = f.text()
	case "template": // replaced whole, as a null inside it is a value
		if hook.Template = template.Normalize(string(f.raw)); f.null() {
			hook.Template = ""
		}
	case "rate":
		hook.Rate, err = f.amount()
	case "secret_overlap":
		if hook.SecretOverlap, err = f.duration(); hook.SecretOverlap == 0 && !f.null() {
			hook.SecretOverlap = subscription.NoOverlap
		}
	}
	return err
}

func mergeURL(f field, hook *subscription.Webhook) error {
	url, err := f.filledText()
	switch {
	case url == subscription.ChainURL:
		return f.mustBe("an http or https URL")
	case url == "" && hook.Chained():
	case !isURLOf(hook, url):
		hook.URL, hook.Reference = url, ""
	}
	return err
}

// isURLOf allows for a reply that is sent back, which lacks the URL's credentials.
func isURLOf(hook *subscription.Webhook, url string) bool {
	return url == hook.URL || url == webhook.Redact(hook.URL)
}

// wireConsumer leaves out the secret, the values of headers, and the credentials in the URL.
func wireConsumer(c subscription.Consumer) client.Consumer {
	hook := c.Webhook
	switch {
	case hook == nil:
		return client.Consumer{Inbox: c.Inbox}
	case hook.Chained():
		return client.Consumer{Publish: true, Template: client.Template(hook.Template)}
	}
	wire := client.Consumer{
		URL: webhook.Redact(hook.URL), Batch: max(hook.Batch, 1), Format: cmp.Or(hook.Format, subscription.FormatJSON),
		Template: client.Template(hook.Template), Headers: wireHeaders(hook.Headers), Rate: hook.Rate,
	}
	if hook.SecretOverlap != 0 {
		wire.SecretOverlap = publication.FormatDuration(max(hook.SecretOverlap, 0))
	}
	return wire
}

func (f field) flag() (bool, error) {
	if c := f.raw[0]; c != 't' && c != 'f' && c != 'n' {
		return false, f.mustBe("true or false")
	}
	return f.raw[0] == 't', nil
}

func (f field) amount() (float64, error) {
	if f.null() {
		return 0, nil
	}
	n, err := strconv.ParseFloat(string(f.raw), 64)
	if err != nil || n < 0 {
		return 0, f.mustBe("a number that is not negative")
	}
	return n, nil
}
