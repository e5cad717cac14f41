package httpapi

import (
	"context"
	"net/http"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/tidings/tidings/client"
	"github.com/tidings/tidings/internal/broker"
	"github.com/tidings/tidings/internal/subscription"
)

// patchFields includes those of a reply, so that one can be edited and sent back.
var patchFields = append(jsonNames(reflect.TypeFor[client.Subscription]()), "continuity", "wait", "warnings")

func jsonNames(wire reflect.Type) (names []string) {
	for f := range wire.Fields() {
		name, _, _ := strings.Cut(f.Tag.Get("json"), ",")
		names = append(names, name)
	}
	return names
}

func (a *api) update(w http.ResponseWriter, r *http.Request) error {
	wait, err := propagationWait(r)
	if err != nil {
		return err
	}
	var (
		name     = r.PathValue("name")
		status   subscription.Status
		warnings []client.Warning
	)
	err = a.readJSON(w, r, func(patch field) error {
		change, err := a.readChange(r.Context(), name, patch)
		if err != nil {
			return err
		}
		change.IfMatch = ifMatch(r.Header.Values("If-Match"))
		dropped := watchHeaders(&change, patch)
		if status, err = a.broker.Update(r.Context(), name, change); err == nil {
			warnings = append(patchWarnings(patch, &status), *dropped...)
		}
		return err
	})
	if err != nil {
		return err
	}
	a.awaitPropagation(r, &status, wait)
	return a.replyStatus(w, http.StatusOK, &status, warnings)
}

// patchWarnings returns those of what a patch has changed. A template is judged
// again when the filter changes, as that may take away its variables.
func patchWarnings(patch field, status *subscription.Status) []client.Warning {
	spec := &status.Spec
	if status.Pending != nil {
		spec = &status.Pending.Spec
	}
	consumer := patch.member("consumer")
	secret, _ := consumer.member("secret").text() // the patch has been read once, and passed
	switch text, _ := patch.member("filter").text(); {
	case text != "":
		filter := parsedOrNil(text)
		return slices.Concat(wireWarnings(filter), secretWarnings(secret), templateWarnings(filter, spec.Consumer.Webhook))
	case !consumer.member("template").null():
		return append(secretWarnings(secret), templateWarnings(parsedOrNil(spec.Filter.Text), spec.Consumer.Webhook)...)
	default:
		return secretWarnings(secret)
	}
}

func (a *api) readChange(ctx context.Context, name string, patch field) (change broker.Change, err error) {
	now := time.Now()
	change.Edit = func(spec *subscription.Spec) error {
		return patch.members(patchFields, func(f field) error { return mergeProperty(f, now, spec) })
	}
	err = patch.members(patchFields, func(f field) (err error) {
		switch f.name {
		case "name":
			if text, _ := f.text(); text != name {
				err = cannotChange(f)
			}
		case "from", "until":
			err = a.checkSameBound(ctx, name, f)
		default:
			err = readChangeOption(f, &change)
		}
		return err
	})
	return change, err
}

// readChangeOption reads continuity, wait, owner or bound, and passes over other fields.
func readChangeOption(f field, change *broker.Change) (err error) {
	switch {
	case f.name == "owner":
		change.Owner, err = givenText(f)
	case f.name == "bound":
		change.Bound, err = givenText(f)
	case f.name == "continuity":
		change.Continuity, err = readLevel(f)
	case f.name == "wait" && !f.null():
		change.Wait = new(time.Duration)
		*change.Wait, err = f.duration()
	}
	return err
}

// checkSameBound lets a range be repeated. To ignore a different one would
// let the caller believe that it had changed.
func (a *api) checkSameBound(ctx context.Context, name string, f field) error {
	bound, err := readBound(f)
	if err != nil {
		return err
	}
	status, err := a.broker.Get(ctx, name)
	if err != nil {
		return err
	}
	if f.name == "from" && bound != status.From && !f.null() || f.name == "until" && bound != status.Until {
		return cannotChange(f)
	}
	return nil
}

func cannotChange(f field) error {
	return invalid("%q cannot change: only filter, consumer, policy, description and labels can; create another subscription instead", f.name)
}

func ifMatch(headers []string) func(id string, version uint32) bool {
	if len(headers) == 0 {
		return nil
	}
	return func(id string, version uint32) bool {
		current := (&client.Subscription{ID: id, Version: version}).ETag()
		for tag := range strings.SplitSeq(strings.Join(headers, ","), ",") {
			// A compressing proxy marks a tag as weak, and a shell drops its quotes.
			tag = strings.TrimPrefix(strings.TrimSpace(tag), "W/")
			if tag == "*" || strings.Trim(tag, `"`) == strings.Trim(current, `"`) {
				return true
			}
		}
		return false
	}
}
