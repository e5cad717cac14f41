package federation

import (
	"bytes"
	"errors"
	"fmt"
	"slices"

	"github.com/tidings/tidings/internal/codec"
	"github.com/tidings/tidings/internal/origin"
	"github.com/tidings/tidings/internal/publication"
)

// A receiver is the half of a Session that takes batches in.
type receiver struct {
	round uint64
	// queue has the round's batches that are not yet stored. The first storing of them are proposed.
	queue       []queuedBatch
	queuedBytes int
	storing     int
	storedBytes uint64
	ackDue      bool

	// refusals counts those in a row. rewind says that the queue must be chosen again.
	refusals int
	rewind   bool
	// While everything is asked for, widenings is the Ledger's count as of calmSince.
	everything bool
	calmSince  int64
	widenings  uint64

	heartbeats []heartbeat
	heardAt    int64
	scratch    []byte
}

type queuedBatch struct {
	*Batch
	bytes int
	// sites are the origins that it names, some perhaps twice.
	sites []string
}

type heartbeat struct {
	at   int64
	head uint64
}

func (s *Session) receiveBatch(b *Batch) error {
	in := &s.in
	switch {
	case b.Round == 0 || b.Round > in.round || b.Serial > s.told.last.Serial:
		return errors.New("a batch was not asked for")
	case b.Round < in.round:
		return nil
	case in.queuedBytes >= windowBytes:
		return errors.New("a batch is beyond the window")
	}
	queued := queuedBatch{Batch: b, bytes: b.size()}
	for i := range b.Publications {
		p := &b.Publications[i]
		if i == 0 || p.Source.Site != b.Publications[i-1].Source.Site {
			if !hasAdmitted(s.peer.sites, p.Source.Site) {
				return fmt.Errorf("a publication names the site %q, which is not behind the link", p.Source.Site)
			}
			queued.sites = append(queued.sites, p.Source.Site)
		}
		var err error
		if in.scratch, err = publication.AppendJSON(in.scratch[:0], p.Data); err != nil || !bytes.Equal(in.scratch, p.Data) {
			return errors.New("a publication is not a compact JSON object within the limits")
		}
		if s.guest != nil && (!allows(s.filters.bound, p.Data) || !s.mayPublish(p.Data)) {
			return errors.New("a publication is outside the token's filter")
		}
	}
	in.queue = append(in.queue, queued)
	in.queuedBytes += queued.bytes
	return nil
}

// stored takes the fate of a Store. A refused one is judged again, as most widenings add nothing.
func (in *receiver) stored(ok bool) {
	if !ok {
		in.refusals++
		in.rewind = in.refusals >= 2
		return
	}
	for _, b := range in.queue[:in.storing] {
		in.queuedBytes -= b.bytes
		in.storedBytes += uint64(b.bytes)
	}
	in.queue, in.refusals, in.ackDue = slices.Delete(in.queue, 0, in.storing), 0, true
}

// pace asks for everything after two refusals in a row, and until changes slow.
func (in *receiver) pace(l *Ledger, k *Link, now int64, out *Output) {
	count := l.told(widenings, k.ID)
	switch {
	case in.refusals >= 2:
		in.everything, in.refusals, in.calmSince, in.widenings = true, 0, now, count
	case in.everything && now-in.calmSince >= calmPeriod:
		in.everything, in.calmSince, in.widenings = count-in.widenings > calmWidenings, now, count
	}
	if in.everything {
		out.wakeBy(in.calmSince + calmPeriod)
	}
}

// take acknowledges what is stored, and if no entry is under way, proposes the next batches or asks for them again.
func (s *Session) take(v *View, k *Link, idle bool, now int64, out *Output) {
	in := &s.in
	if in.ackDue {
		out.Send, in.ackDue = append(out.Send, &Ack{in.round, in.storedBytes, k.Cursor.Position, k.Received}), false
	}
	switch {
	case !idle:
	case in.round == 0 || in.rewind:
		in.round++
		in.queue, in.queuedBytes, in.storedBytes, in.rewind = nil, 0, 0, false
		out.Send = append(out.Send, &Resume{in.round, k.Cursor})
		if k.Cursor.Incarnation == k.PeerIncarnation {
			out.Send = append(out.Send, &Ack{in.round, 0, k.Cursor.Position, k.Received})
		}
	case len(in.queue) == 0:
	case now < v.HoldUntil:
		out.wakeBy(v.HoldUntil)
	case s.mayStore(k, in.queue[0]):
		out.Propose = append(out.Propose, s.makeStore(&v.Ledger, k))
	default:
		// The next Step reports first, so that the peer knows whether to send everything.
		in.refusals++
		in.rewind = true
		out.wakeBy(now)
	}
}

// mayStore reports whether a batch was chosen by an interest that covers the present one, and names
// only sites that the Ledger has checked or is about to. A peer could otherwise claim any name, and
// withdraw it before that.
func (s *Session) mayStore(k *Link, b queuedBatch) bool {
	unchecked := func(site string) bool { return !hasAdmitted(k.Behind, site) && !hasAdmitted(s.peer.sites, site) }
	return (b.Everything || b.Serial >= s.told.grewAt) && !slices.ContainsFunc(b.sites, unchecked)
}

// makeStore joins the batches at the front of the queue, less the publications that were had before.
func (s *Session) makeStore(l *Ledger, k *Link) *Store {
	in := &s.in
	e := &Store{Fence: s.fence, After: k.Cursor, Widening: anyWidening, Losses: s.ownLosses(in.queue[0].Losses)}
	size := 0
	in.storing = 0
	for i, b := range in.queue {
		if i > 0 && (size >= storeBytes || len(b.Losses) > 0 || !s.mayStore(k, b)) {
			break
		}
		if !b.Everything {
			e.Widening = l.told(widenings, k.ID)
		}
		e.Through, in.storing, size = b.Through, i+1, size+b.bytes
	}
	body, runs := make(codec.Writer, 0, size/2), runTable{ledger: l}
	for _, b := range in.queue[:in.storing] {
		for i := range b.Publications {
			if p := &b.Publications[i]; runs.isNew(p.Source) {
				in.scratch = s.appendOrigin(in.scratch[:0], p)
				body.Bytes(p.Data)
				body.Bytes(in.scratch)
				e.Count++
			}
		}
	}
	e.Body, e.Runs = body, slices.DeleteFunc(runs.runs, func(r Run) bool { return r.First == 0 })
	return e
}

// ownLosses makes the peer answer for any loss that it lays at a site on this side.
func (s *Session) ownLosses(losses []Loss) []Loss {
	losses = slices.Clone(losses)
	for i, loss := range losses {
		if hasAdmitted(s.told.side, loss.Site) {
			losses[i] = Loss{s.hello.Site.Name, Overflowed}
		}
	}
	return losses
}

// A runTable gathers the Runs of a Store. One whose First is 0 has had only repeats.
type runTable struct {
	ledger *Ledger
	runs   []Run
	index  map[Run]int // by site and incarnation
	latest int
}

func (t *runTable) isNew(source origin.Source) bool {
	if t.index == nil {
		t.index = map[Run]int{}
	}
	if len(t.runs) == 0 || t.runs[t.latest].Incarnation != source.Incarnation || t.runs[t.latest].Site != source.Site {
		run := Run{Site: source.Site, Incarnation: source.Incarnation}
		var found bool
		if t.latest, found = t.index[run]; !found {
			t.latest, t.index[run] = len(t.runs), len(t.runs)
			run.Last = t.ledger.highest(run.Site, run.Incarnation)
			t.runs = append(t.runs, run)
		}
	}
	run := &t.runs[t.latest]
	if source.Position <= run.Last {
		return false
	}
	if run.Last = source.Position; run.First == 0 {
		run.First = source.Position
	}
	return true
}

// listen moves heardAt to the latest heartbeat whose head has been reached.
func (in *receiver) listen(k *Link) {
	carries := k.State == Admitted && k.Direction.Receives()
	for _, h := range in.heartbeats {
		if !carries || k.Cursor.Incarnation == k.PeerIncarnation && k.Cursor.Position >= h.head {
			in.heardAt = max(in.heardAt, h.at)
		}
	}
}
