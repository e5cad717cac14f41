package httpapi

import (
	"net/http"
	"reflect"
	"slices"
	"strconv"
	"time"

	"github.com/tidings/tidings/client"
	"github.com/tidings/tidings/internal/broker"
	"github.com/tidings/tidings/internal/publication"
	"github.com/tidings/tidings/internal/subscription"
)

const dryRunParameter = "dry-run"

// putFields includes those of a reply, so that one can be edited and sent back.
var putFields = slices.Concat(patchFields, jsonNames(reflect.TypeFor[client.Effect]()))

func (a *api) put(w http.ResponseWriter, r *http.Request) error {
	wait, err := propagationWait(r)
	if err != nil {
		return err
	}
	var (
		name     = r.PathValue("name")
		result   broker.PutResult
		dryRun   bool
		warnings []client.Warning
	)
	err = a.readJSON(w, r, func(body field) error {
		put, err := readPut(name, body)
		if err == nil {
			err = readConditions(r, &put)
		}
		if err != nil {
			return err
		}
		dropped := watchHeaders(&put.Change, body)
		if result, err = a.broker.Put(r.Context(), name, put); err == nil {
			dryRun, warnings = put.DryRun, append(patchWarnings(body, &result.Status), *dropped...)
		}
		return err
	})
	if err != nil {
		return err
	}
	if !dryRun {
		a.awaitPropagation(r, &result.Status, wait)
	}
	code, wire, effect := http.StatusOK, wireStatus(&result.Status), client.Effect{Outcome: client.Unchanged, Changes: result.Changes}
	switch {
	case result.Created:
		effect.Outcome = client.Created
	case len(result.Changes) > 0:
		effect.Outcome = client.Changed
	}
	if result.Created && !dryRun {
		code = http.StatusCreated
		w.Header().Set("Location", "/v1/subscriptions/"+name)
	}
	if wire.ID != "" {
		w.Header().Set("ETag", wire.ETag())
	}
	return a.reply(w, code, struct {
		*client.Subscription
		client.Effect
		Warnings []client.Warning `json:"warnings,omitempty"`
	}{&wire, effect, warnings})
}

func readConditions(r *http.Request, put *broker.Put) (err error) {
	if query := queryOf(r); query.Has(dryRunParameter) {
		if put.DryRun, err = strconv.ParseBool(query.Get(dryRunParameter)); err != nil {
			return invalid("%s is true or false", dryRunParameter)
		}
	}
	put.IfMatch = ifMatch(r.Header.Values("If-Match"))
	none := r.Header.Get("If-None-Match")
	if put.OnlyCreate = none == "*"; none != "" && !put.OnlyCreate {
		return invalid("If-None-Match takes only *, which refuses a subscription that exists")
	}
	return nil
}

func readPut(name string, body field) (put broker.Put, err error) {
	now, hasFilter := time.Now(), false
	put.Edit = func(spec *subscription.Spec) error { return replaceSpec(body, now, spec) }
	err = body.members(putFields, func(f field) (err error) {
		switch f.name {
		case "name":
			if text, _ := f.text(); text != name {
				err = invalid(`"name" differs from the name in the path, %.140q`, name)
			}
		case "filter":
			hasFilter = true
		case "from":
			put.From, err = readBound(f)
		case "until":
			put.Until, err = readBound(f)
		case "policy":
			text, _ := f.member("expires").text() // Edit reports its mistakes
			if lifetime, err := publication.ParseDuration(text); err == nil {
				put.Lifetime = lifetime
			}
		default:
			err = readChangeOption(f, &put.Change)
		}
		return err
	})
	if err == nil && !hasFilter {
		err = errNoFilter
	}
	return put, err
}

// replaceSpec merges the body into a spec that has been put back to its defaults.
// That spares the set, and what no reply shows of a webhook that stays where it is.
func replaceSpec(body field, now time.Time, spec *subscription.Spec) error {
	old := *spec
	*spec = subscription.Spec{Filter: old.Filter, Policy: subscription.Policy{Details: old.Policy.Details}}
	spec.EditNotes(func(n *subscription.Notes) { n.Set = old.Notes.OrZero().Set })
	if hook := old.Consumer.Webhook; hook != nil {
		consumer := body.member("consumer")
		if url, _ := consumer.member("url").text(); url != "" && !hook.Chained() {
			kept := &subscription.Webhook{URL: hook.URL, Headers: namedHeaders(consumer.member("headers"), hook.Headers)}
			if spec.Consumer.Webhook = kept; isURLOf(hook, url) {
				kept.Secret, kept.Reference = hook.Secret, hook.Reference
			}
		}
	}
	return body.members(putFields, func(f field) error { return mergeProperty(f, now, spec) })
}
