package subscription

import "cmp"

// Differences names the fields in which two specs differ, as the HTTP API spells
// them. A default that is spelt out is no difference.
func Differences(a, b *Spec) (fields []string) {
	aHook, bHook := a.Consumer.Webhook.withDefaults(), b.Consumer.Webhook.withDefaults()
	aNotes, bNotes := a.Notes.OrZero(), b.Notes.OrZero()
	for _, field := range []struct {
		name    string
		differs bool
	}{
		{"description", aNotes.Description != bNotes.Description},
		{"labels", aNotes.Labels != bNotes.Labels},
		{"set", aNotes.Set != bNotes.Set},
		{"filter", a.Filter.unbounded() != b.Filter.unbounded()},
		{"bound", a.Filter.Bound != b.Filter.Bound},
		{"consumer.inbox", a.Consumer.Inbox != b.Consumer.Inbox},
		{"consumer.url", aHook.address() != bHook.address()},
		{"consumer.publish", aHook.Chained() != bHook.Chained()},
		{"consumer.secret", aHook.Secret != bHook.Secret},
		{"consumer.batch", aHook.Batch != bHook.Batch},
		{"consumer.format", aHook.Format != bHook.Format},
		{"consumer.template", aHook.Template != bHook.Template},
		{"consumer.headers", aHook.Headers != bHook.Headers},
		{"consumer.rate", aHook.Rate != bHook.Rate},
		{"consumer.secret_overlap", aHook.overlap() != bHook.overlap()},
		{"policy.continuity", a.Policy.Continuity.WithDefaults() != b.Policy.Continuity.WithDefaults()},
		{"policy.max_attempts", a.Policy.MaxAttempts != b.Policy.MaxAttempts},
		{"policy.expires", a.Policy.Expires != b.Policy.Expires},
		{"policy.max_holding", a.Policy.MaxHolding != b.Policy.MaxHolding},
		{"policy.ordered", a.Policy.Unordered != b.Policy.Unordered},
		{"policy.order_by", a.Policy.OrderBy != b.Policy.OrderBy},
		{"policy.pause_after", a.Policy.PauseAfter != b.Policy.PauseAfter},
	} {
		if field.differs {
			fields = append(fields, field.name)
		}
	}
	return fields
}

func (f Filter) unbounded() Filter {
	f.Bound, f.BoundLevel = "", 0
	return f
}

func (w *Webhook) withDefaults() (hook Webhook) {
	if w != nil {
		hook = *w
	}
	hook.Batch, hook.Format = max(hook.Batch, 1), cmp.Or(hook.Format, FormatJSON)
	return hook
}

func (w *Webhook) address() [2]string {
	if w.Chained() {
		return [2]string{}
	}
	return [2]string{w.URL, w.Reference}
}
