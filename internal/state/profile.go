package state

import (
	"github.com/tidings/tidings/internal/delta"
	"github.com/tidings/tidings/internal/feed"
	"github.com/tidings/tidings/internal/subscription"
)

// A profile is the part of a ledger that subscriptions made in one request tend
// to have in common. They share it, so it is replaced and never changed.
type profile struct {
	watch *Watch // nil for a subscription
	// workQueue: its matches need not be settled in order. A chain's always are.
	workQueue bool
	owner     string
	created   feed.Point
	bounds    *[2]subscription.Bound // from and until; nil if both are the default
	// changed is the last publication before the current version.
	changed uint64
	// widening is what the links must acknowledge for its filter to hold at every site.
	widening uint64
	limits   *feedLimits // nil until its feed has been changed or restrained

	// The spec, but for the filter's text and the inbox.
	filter  subscription.Filter
	webhook *subscription.Webhook
	policy  subscription.Policy
	notes   *subscription.Notes
	// sample is what the filters' texts are packed with.
	sample string
}

// deletedProfile stands in once nothing is left to know.
var deletedProfile profile

func (p *profile) setRange(r feed.Range) {
	if p.created = r.Created; r.From != (subscription.Bound{}) || r.Until != (subscription.Bound{}) {
		p.bounds = &[2]subscription.Bound{r.From, r.Until}
	}
}

func (p *profile) covers() feed.Range {
	if p.bounds == nil {
		return feed.Range{Created: p.created}
	}
	return feed.Range{Created: p.created, From: p.bounds[0], Until: p.bounds[1]}
}

// A series is subscriptions that are made in one request, and share what they can.
type series struct {
	last   *profile
	packer delta.Packer
	text   []byte
}

// setSpec gives a ledger its name, a spec, and the rest of a profile. The series may be nil.
// The inbox is left to joinInbox.
func (l *ledger) setSpec(name string, spec *subscription.Spec, rest profile, in *series) {
	rest.filter, rest.webhook, rest.policy, rest.notes = spec.Filter, spec.Consumer.Webhook, spec.Policy, spec.Notes
	rest.workQueue = (spec.Policy.Unordered || spec.Policy.OrderBy != "") && !rest.webhook.Chained()
	rest.filter.Text, l.nameBytes = "", uint16(len(name))
	if in == nil {
		l.text, l.profile = name+spec.Filter.Text, new(rest)
		return
	}
	in.text, rest.sample = in.packer.Append(append(in.text[:0], name...), spec.Filter.Text)
	if in.last == nil || *in.last != rest {
		in.last = new(rest)
	}
	l.text, l.profile = string(in.text), in.last
}

func (l *ledger) wholeFilter() subscription.Filter {
	filter := l.filter
	filter.Text = l.filterText()
	return filter
}

func (sub *sub) spec() subscription.Spec { return sub.specWith(sub.wholeFilter()) }

func (sub *sub) specWith(filter subscription.Filter) subscription.Spec {
	spec := subscription.Spec{Filter: filter, Policy: sub.policy, Notes: sub.notes}
	if spec.Consumer.Webhook = sub.webhook; sub.webhook == nil && sub.inbox != nil {
		spec.Consumer.Inbox = sub.inbox.key.name
	}
	return spec
}
