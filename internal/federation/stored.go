package federation

import (
	"fmt"
	"math"
	"reflect"
	"slices"

	"github.com/tidings/tidings/internal/codec"
)

// An entry is stored as its index here, and then its fields. Add new kinds at the end.
var entryKinds = []reflect.Type{
	reflect.TypeFor[*Name](), reflect.TypeFor[*Put](), reflect.TypeFor[*Delete](), reflect.TypeFor[*Meet](),
	reflect.TypeFor[*Learn](), reflect.TypeFor[*Admit](), reflect.TypeFor[*Refuse](), reflect.TypeFor[*Store](),
	reflect.TypeFor[*Progress](), reflect.TypeFor[*Mark](),
}

// AppendEntry appends the stored form of e, which for a Store lacks the Body.
func AppendEntry(dst []byte, e Entry) []byte {
	c := coder{w: dst}
	c.w.Count(slices.Index(entryKinds, reflect.TypeOf(e)))
	e.code(&c)
	return c.w
}

// ReadEntry reads what AppendEntry wrote.
func ReadEntry(data []byte) (Entry, error) {
	c := coder{r: codec.NewReader(data)}
	var kind int
	small(&c, &kind, len(entryKinds)-1)
	e, _ := reflect.TypeAssert[Entry](reflect.New(entryKinds[kind].Elem()))
	e.code(&c)
	if err := c.r.Close(); err != nil {
		return nil, fmt.Errorf("read a link's entry: %w", err)
	}
	return e, nil
}

func (f *Fence) code(c *coder) { c.uints(&f.Link, &f.Session) }

// A bad name is for apply to refuse, and must not make the journal unreadable.
func (e *Name) code(c *coder)   { c.anySite(&e.Site) }
func (e *Delete) code(c *coder) { c.text(&e.Name) }

func (c *coder) anySite(s *Site) {
	c.text(&s.Name)
	c.uint(&s.ID)
}

func (e *Put) code(c *coder) {
	c.text(&e.Name)
	c.uint(&e.ID)
	e.Settings.code(c)
}

func (e *Meet) code(c *coder) {
	e.Fence.code(c)
	e.Peer.code(c)
	c.members(&e.Behind)
	c.bool(&e.Accepts)
	c.text(&e.Owner)
	small(c, &e.Direction, In)
	c.uints(&e.Incarnation, &e.Start, &e.Replaces)
}

func (e *Learn) code(c *coder) {
	e.Fence.code(c)
	e.Sites.code(c)
	c.difference(&e.Interest)
	c.echoes(&e.Waves)
}

func (e *Refuse) code(c *coder) {
	e.Fence.code(c)
	c.text(&e.Reason)
	c.bool(&e.Ended)
}

func (e *Store) code(c *coder) {
	e.Fence.code(c)
	e.After.code(c)
	e.Through.code(c)
	c.uint(&e.Widening)
	list(c, &e.Losses, maxBatchLosses, (*Loss).code)
	list(c, &e.Runs, math.MaxInt, func(r *Run, c *coder) {
		c.name(&r.Site)
		c.uints(&r.Incarnation, &r.First, &r.Last)
	})
	small(c, &e.Count, math.MaxInt32)
}

func (e *Progress) code(c *coder) {
	e.Fence.code(c)
	c.uints(&e.Read, &e.Sent)
}

func (e *Mark) code(c *coder) {
	c.uint(&e.Link)
	c.bool(&e.Unheard)
}

// Write appends the form that l has in a snapshot.
func (l *Ledger) Write(w *codec.Writer) {
	c := coder{w: *w}
	l.code(&c)
	*w = c.w
}

// ReadLedger reads what Ledger.Write wrote.
func ReadLedger(r *codec.Reader) (l Ledger) {
	l.code(&coder{r: r})
	return l
}

func (l *Ledger) code(c *coder) {
	c.anySite(&l.site)
	list(c, &l.epochs, math.MaxInt, func(e *epoch, c *coder) { c.uints(&e.incarnation, &e.position, &e.losses) })
	list(c, &l.links, MaxLinks, func(k **Link, c *coder) {
		if *k == nil {
			*k = new(Link)
		}
		(*k).code(c)
	})
	list(c, &l.ended, maxEnded, codeUint)
	list(c, &l.known, math.MaxInt, func(s *knownSite, c *coder) {
		s.code(c)
		list(c, &s.marks, maxMarks, func(m *mark, c *coder) { c.uints(&m.incarnation, &m.position) })
	})
	list(c, &l.losses, maxLosses, func(loss *keptLoss, c *coder) {
		loss.code(c)
		c.uints(&loss.position, &loss.link)
	})
	c.uints(&l.lossCount, &l.sessions, &l.treeVersion)
	for i := range l.waves {
		c.uints(&l.waves[i].count, &l.waves[i].own)
	}
	c.require(uint64(len(l.losses)) <= l.lossCount, "the count of losses")
}

func (k *Link) code(c *coder) {
	c.uints(&k.ID, &k.Start, &k.Session, &k.PeerIncarnation, &k.Read, &k.Sent, &k.Received, &k.startLosses, &k.probe)
	c.text(&k.Name)
	k.Settings.code(c)
	c.bool(&k.Dials)
	c.text(&k.Owner)
	c.int(&k.Created)
	small(c, &k.State, Ended)
	c.text(&k.Reason)
	c.bool(&k.Unheard)
	c.bool(&k.joined)
	c.anySite(&k.Peer)
	c.members(&k.Behind)
	c.set(&k.Interest)
	k.Cursor.code(c)
	for i := range k.waves {
		w := &k.waves[i]
		c.uints(&w.Count, &w.Acked, &w.raised, &w.answered)
		list(c, &w.asks, maxAsks, func(a *ask, c *coder) { c.uints(&a.theirs, &a.ours) })
	}
}
