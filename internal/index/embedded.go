package index

import "github.com/tidings/tidings/internal/publication"

// A container's log line holds the application's JSON as text, and rules read many names inside
// it: json(log).level, lower(json(log).user). So it is parsed once for all those readings, and each is
// computed from just its own member.

// An embedding is a reading of a name inside json(NAME), taken apart.
type embedding struct {
	// source is NAME, and whole is json(NAME). spelling tells sources apart.
	source, whole publication.Path
	spelling      string
	// rest is the reading with only the inner name in place of json(…).
	rest publication.Path
	// keys are where the inner name may start.
	keys []string
}

// embeddingOf returns nil for any other reading.
func embeddingOf(path publication.Path) *embedding {
	r := path.Reading
	if r == nil {
		return nil
	}
	m := embeddingOf(r.Of)
	switch {
	case m != nil:
		outer := *r
		outer.Of = m.rest
		m.rest = publication.Path{Reading: &outer}
	case r.Inside != nil && r.Of.Reading == nil:
		whole := publication.Path{Reading: &publication.Reading{Kind: publication.ReadJSON, Of: r.Of}}
		m = &embedding{source: r.Of, whole: whole, spelling: r.Of.String(), rest: *r.Inside, keys: r.Inside.Steps[:1:1]}
		if r.Inside.Literal != "" {
			m.keys = append(m.keys, r.Inside.Literal)
		}
	default:
		return nil
	}
	return m
}

// A document is what json(NAME) gives for one publication.
type document struct {
	// These say which it is: the event's number, and the embedding's spelling.
	number   uint64
	spelling string
	// simple says that NAME has one value, which is either no JSON, or an object whose members are all listed.
	simple  bool
	members map[string][]byte
}

// maxMembers keeps the map quick to clear.
const maxMembers = 256

func (e *event) hasDocumentOf(m *embedding) bool {
	return e.document.number == e.number && e.document.spelling == m.spelling
}

// parseDocument replaces the event's document. The object is an excerpt that has the source.
func (e *event) parseDocument(m *embedding, object []byte) {
	d := &e.document
	if d.members == nil {
		d.members = map[string][]byte{}
	}
	clear(d.members)
	if d.number, d.spelling, d.simple = e.number, m.spelling, m.source.Single(object) != nil; !d.simple {
		return
	}
	m.whole.Attributes(object, func(parsed []byte) bool {
		if d.simple = parsed[0] == '{'; d.simple {
			d.list(parsed)
		}
		return false
	})
}

func (d *document) list(object []byte) {
	for member := range publication.Members(object) {
		if member.Escaped || len(d.members) == maxMembers {
			d.simple = false
			return
		}
		d.members[asText(member.Key)] = member.Value
	}
}

// embeddedExcerpt returns an object of the document's members that a reading looks at.
func (e *event) embeddedExcerpt(m *embedding) []byte {
	excerpt := e.excerpt[:0]
	for _, key := range m.keys {
		excerpt = appendMember(excerpt, key, e.document.members[key])
	}
	return e.closeExcerpt(excerpt)
}

// readEmbedded computes a reading with an embedding, if the bytes that it needs are paid
// for. It reports false if the publication is not simple enough.
func (x *matcher) readEmbedded(r *reading, paid func(size int) bool) bool {
	e, m := &x.event, r.embedding
	if e.hasStandIn(r) {
		return false
	}
	if !e.hasDocumentOf(m) {
		if !paid(e.excerptBytes(r)) {
			return true
		}
		e.parseDocument(m, e.excerptFor(r))
	}
	if !e.document.simple {
		return false
	}
	size := 0
	for _, key := range m.keys {
		size += len(e.document.members[key])
	}
	if size == 0 {
		e.marks[r.mark].seen = e.number
	} else if paid(size) {
		e.compute(r, m.rest, e.embeddedExcerpt(m))
	}
	return true
}
