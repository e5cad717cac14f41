package state

import (
	"cmp"

	"github.com/tidings/tidings/internal/codec"
	"github.com/tidings/tidings/internal/delta"
	"github.com/tidings/tidings/internal/entry"
	"github.com/tidings/tidings/internal/feed"
	"github.com/tidings/tidings/internal/language"
	"github.com/tidings/tidings/internal/level"
	"github.com/tidings/tidings/internal/subscription"
)

// This file holds the stored forms of a claim and of a subscription, each writer
// beside its reader.

func (s *State) writeClaim(c *claim, w *codec.Writer) {
	w.Int(c.receipt)
	w.Int(c.deadline)
	w.Text(c.inbox)
	w.Text(c.sender)
	w.Bool(c.lapsed)
	w.Bool(s.claims[c.receipt] == nil)
	codec.WriteList(w, c.runs, func(r run, w *codec.Writer) {
		if r.Write(w); s.level >= level.Rules {
			w.Uint(r.Key)
		}
		if r.sub.deleted {
			w.Text(r.sub.name()) // an acknowledgement may still list it as failed
		} else {
			w.Text("")
		}
	})
}

func (s *State) readClaim(r *codec.Reader) *claim {
	c := &claim{receipt: r.Int(), deadline: r.Int(), inbox: r.Text(), sender: r.Text(), lapsed: r.Bool()}
	if settled := r.Bool(); !settled {
		s.claims[c.receipt] = c
	}
	c.runs = codec.ReadList(r, func(r *codec.Reader) run {
		claimed := run{Run: entry.ReadRun(r)}
		if s.level >= level.Rules {
			claimed.Key = r.Uint()
		}
		if name := r.Text(); name != "" {
			claimed.sub = newSub(0, 0)
			claimed.sub.deleted = true
			claimed.sub.keepOnlyName(name)
		}
		return claimed
	})
	return c
}

// A subWriter writes the subscriptions of one snapshot.
type subWriter struct {
	feed.Encoder
	// recent has what the last few kinds of subscription have in common. next is the one to replace.
	recent [4]commonParts
	next   int
	text   []byte
}

// commonParts are what comes before and after the filter's text, for a profile and an inbox.
type commonParts struct {
	profile       *profile
	inbox         *inbox
	before, after codec.Writer
}

func (out *subWriter) partsOf(sub *sub) *commonParts {
	for i := range out.recent {
		if p := &out.recent[i]; p.profile == sub.profile && p.inbox == sub.inbox {
			return p
		}
	}
	p, covered := &out.recent[out.next], sub.covers()
	*p, out.next = commonParts{sub.profile, sub.inbox, p.before[:0], p.after[:0]}, (out.next+1)%len(out.recent)
	p.before.Text(sub.owner)
	covered.Created.Write(&p.before)
	covered.From.Write(&p.before)
	covered.Until.Write(&p.before)
	sub.specWith(sub.filter).WriteAfterText(&p.after)
	return p
}

func (out *subWriter) write(sub *sub, w *codec.Writer) {
	e, common := &out.Encoder, out.partsOf(sub)
	w.Uint(sub.number)
	w.Text(sub.name())
	*w = append(*w, common.before...)
	out.text = delta.AppendUnpacked(out.text[:0], sub.text[sub.nameBytes:], sub.sample)
	w.Bytes(out.text)
	*w = append(*w, common.after...)
	w.Uint(uint64(sub.version))
	if w.Uint(sub.changed); e.Level >= level.Rules {
		w.Uint(sub.widening)
	}
	w.Uint(uint64(sub.epoch))
	w.Bool(sub.paused)
	w.Bool(sub.ended)
	w.Uint(sub.seq)
	w.Uint(sub.acked)
	codec.WriteList(w, sub.items, e.Item)
	troubled := sub.delivery != nil || sub.hole != nil
	if w.Bool(troubled); troubled {
		writeDelivery(cmp.Or(sub.delivery, &deliveryState{}), cmp.Or(sub.hole, &hole{}), e, w)
	}
	if w.Bool(sub.lag != nil); sub.lag != nil {
		w.Uint(sub.lag.position)
		e.Settings(sub.lag.settings, w)
		e.Marks(sub.lag.marks, w)
	}
	if sub.feed == nil {
		e.State(nil, w)
	} else {
		e.State(&sub.feed.Feed, w)
	}
	if e.Level >= level.Isolation {
		sub.writeLaterFields(w)
	}
}

// A storedSub is a subscription that has been read, and is not yet in a State.
type storedSub struct {
	sub   *sub
	inbox string
	items []feed.Item
	lag   *lag
	// bare is the filter, if the subscription is live and has no feed.
	bare language.Filter
	// patterns is for one that lags and has not ended: its filter, and then each that it has yet to meet.
	patterns []*language.Pattern
}

// A subReader reads the subscriptions of one snapshot.
type subReader struct {
	decoder *feed.Decoder
	feeds   *feed.Config
	// series is by a hash of the time of creation, since those of one request need not be stored together.
	series [1024]struct {
		created int64
		series  *series
	}
	rereader language.Rereader
	// predicates is the memory of bare filters, which whoever has finished with them may reuse.
	predicates []language.Predicate
}

// seriesOf returns nil for the first subscription of its time, as that may well be the only one.
func (in *subReader) seriesOf(created int64) *series {
	place := &in.series[uint64(created)*0x9e3779b97f4a7c15>>32%uint64(len(in.series))]
	if place.created != created {
		place.created, place.series = created, nil
	} else if place.series == nil {
		place.series = new(series)
	}
	return place.series
}

func (in *subReader) bareFilter(filter subscription.Filter) (language.Filter, error) {
	before := len(in.predicates)
	if all, ok := in.rereader.AppendPredicates(in.predicates, filter.Text, filter.Level); ok {
		in.predicates = all
		return language.Filter{Predicates: all[before:]}, nil
	}
	pattern, err := feed.Parse(filter)
	if err != nil {
		return language.Filter{}, err
	}
	return *pattern.Filters[0], nil
}

func (in *subReader) read(r *codec.Reader) (stored storedSub) {
	d := in.decoder
	sub, name := newSub(r.Uint(), 0), r.Text()
	p := profile{owner: r.Text()}
	p.setRange(feed.Range{Created: feed.ReadPoint(r), From: subscription.ReadBound(r), Until: subscription.ReadBound(r)})
	spec := subscription.ReadSpec(r)
	sub.version, p.changed, stored.inbox = uint32(r.Uint()), r.Uint(), spec.Consumer.Inbox
	if d.Level >= level.Rules {
		p.widening = r.Uint()
	}
	sub.setSpec(name, &spec, p, in.seriesOf(p.created.Time))
	sub.epoch, sub.paused = uint32(r.Uint()), r.Bool()
	sub.ended, sub.seq, sub.acked = r.Bool(), r.Uint(), r.Uint()
	stored.sub, stored.items = sub, codec.ReadList(r, d.Item)
	if r.Bool() {
		sub.readDelivery(d, r)
	}
	// Not sub.settings(), which would unpack the text that spec still has.
	settings, position := feed.Settings{Version: sub.version, Filter: spec.Filter, MaxHolding: spec.Policy.MaxHolding}, uint64(0)
	if r.Bool() {
		stored.lag = &lag{position: r.Uint(), settings: d.Settings(r), marks: d.Marks(r)}
		settings, position = stored.lag.settings, stored.lag.position
	}
	if compiled := r.Bool(); compiled || stored.lag != nil {
		sub.active().feed = sub.newFeed(settings, position)
		if sub.feed.Ended = sub.ended; compiled {
			d.State(&sub.feed.Feed, in.feeds, r)
		}
		if stored.lag != nil && !sub.ended && r.Err() == nil {
			stored.parsePatterns(compiled, r)
			sub.feed.DropPattern()
		}
	} else if bare, err := in.bareFilter(settings.Filter); err != nil || sub.ended {
		r.Fail(cmp.Or(err, codec.ErrMalformed))
	} else {
		stored.bare = bare
	}
	if d.Level >= level.Isolation {
		sub.readLaterFields(r)
	}
	return stored
}

func (stored *storedSub) parsePatterns(compiled bool, r *codec.Reader) {
	parse := func(filter subscription.Filter) {
		pattern, err := feed.Parse(filter)
		if stored.patterns = append(stored.patterns, pattern); err != nil {
			r.Fail(err)
		}
	}
	if compiled {
		stored.patterns = []*language.Pattern{stored.sub.feed.Pattern()}
	} else {
		parse(stored.lag.settings.Filter)
	}
	for _, m := range stored.lag.marks {
		if m.Kind == feed.MarkFilter {
			parse(m.Filter)
		}
	}
}

func (l *ledger) writeLaterFields(w *codec.Writer) {
	w.Uint(l.handedOut.seq)
	w.Uint(l.handedOut.position)
	w.Bool(l.exactHandOut)
	if w.Bool(l.limits != nil); l.limits != nil {
		l.limits.allowance.Write(w)
		w.Int(l.limits.cutAt)
		w.Int(l.limits.markedAt)
	}
}

func (l *ledger) readLaterFields(r *codec.Reader) {
	if l.handedOut, l.exactHandOut = (handedOut{r.Uint(), r.Uint()}), r.Bool(); r.Bool() {
		*l.ensureLimits() = feedLimits{entry.ReadAllowance(r), r.Int(), r.Int()}
	}
}

func writeDelivery(d *deliveryState, h *hole, e *feed.Encoder, w *codec.Writer) {
	codec.WriteList(w, d.charges, func(c charge, w *codec.Writer) {
		w.Uint(c.through)
		w.Count(c.count)
	})
	w.Uint(d.batched)
	w.Uint(d.doubt)
	w.Text(d.lastError)
	w.Int(d.retryAt)
	w.Text(d.pauseReason)

	w.Uint(h.through)
	w.Uint(h.firstPosition)
	w.Uint(h.lastPosition)
	w.Uint(uint64(h.version))
	w.Int(h.time)
	w.Bool(h.trimmed)
	w.Bool(h.skipped)

	w.Uint(d.lettersDropped)
	e.Letters(d.letters, w)
	if w.Bool(d.pending != nil); d.pending != nil {
		d.pending.spec.Write(w)
		w.Bool(d.pending.fresh)
		w.Int(d.pending.ticket)
		if w.Int(d.pending.deadline); e.Level >= level.Isolation {
			w.Text(d.pending.owner)
		}
	}
	if e.Level >= level.Rules {
		w.Uint(d.condemned)
		w.Uint(d.suspect)
		w.Uint(d.triedAlone)
		w.Int(d.failingSince)
		w.Uint(d.lettersRemoved)
		if w.Bool(d.table != nil); d.table != nil {
			d.table.write(w)
		}
	}
}

func (sub *sub) readDelivery(decoder *feed.Decoder, r *codec.Reader) {
	d := &deliveryState{
		charges: codec.ReadList(r, func(r *codec.Reader) charge { return charge{r.Uint(), int(r.Uint())} }),
		batched: r.Uint(), doubt: r.Uint(), lastError: r.Text(), retryAt: r.Int(), pauseReason: r.Text(),
	}
	h := hole{
		through: r.Uint(), firstPosition: r.Uint(), lastPosition: r.Uint(), version: uint32(r.Uint()),
		time: r.Int(), trimmed: r.Bool(), skipped: r.Bool(),
	}
	if d.lettersDropped, d.letters = r.Uint(), decoder.Letters(r); r.Bool() {
		d.pending = &pendingChange{spec: subscription.ReadSpec(r), fresh: r.Bool(), ticket: r.Int(), deadline: r.Int()}
		if decoder.Level >= level.Isolation {
			d.pending.owner = r.Text()
		}
	}
	if decoder.Level >= level.Rules {
		d.condemned, d.suspect, d.triedAlone, d.failingSince = r.Uint(), r.Uint(), r.Uint(), r.Int()
		if d.lettersRemoved = r.Uint(); r.Bool() {
			d.table = readJobTable(r)
		}
	}
	if sub.active().delivery = d; h.through != 0 {
		sub.hole = &h
	}
}
