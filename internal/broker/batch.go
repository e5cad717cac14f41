package broker

import (
	"github.com/tidings/tidings/internal/access"
	"github.com/tidings/tidings/internal/entry"
	"github.com/tidings/tidings/internal/origin"
	"github.com/tidings/tidings/internal/problem"
)

// A Batch collects the publications of one request. The zero Batch is empty.
type Batch struct {
	publish                entry.Publish
	dataBytes, originBytes int
	// tagged is scratch space for one origin.
	tagged []byte
}

// Add copies in a publication, which must be validated, compact JSON.
func (b *Batch) Add(data []byte) error { return b.AddWithOrigin(data, origin.Origin{}) }

// AddWithOrigin is Add for a publication whose JSON does not say all about it.
func (b *Batch) AddWithOrigin(data []byte, o origin.Origin) error {
	b.dataBytes, b.originBytes = b.dataBytes+len(data), b.originBytes+len(o.Body)
	if max(b.dataBytes, b.originBytes) > MaxRequestBytes {
		return problem.New(problem.TooLarge, "as JSON, the publications are larger than the limit of 16 MiB for one request; send them in parts")
	}
	b.tagged = o.Append(b.tagged[:0])
	b.publish.Add(data, b.tagged)
	return nil
}

// Len returns the number of publications.
func (b *Batch) Len() int { return b.publish.Count }

// Reset empties the batch, and keeps its memory.
func (b *Batch) Reset() { *b = Batch{publish: entry.Publish{Body: b.publish.Body[:0]}} }

// check refuses a batch that is empty, or goes outside a token's filter.
func (b *Batch) check(filter *access.Filter) error {
	if b.Len() == 0 {
		return problem.New(problem.InvalidPublication, "the request holds no publication")
	}
	if filter == nil {
		return nil
	}
	for event := range b.publish.Events(1, 0) {
		if filter.MayPublish(event.Data) {
			continue
		}
		why := ""
		if filter.MaySee(event.Data) {
			why = ", which every value under a name must pass"
		}
		return problem.AtItem(problem.New(problem.Forbidden,
			"publication %d is outside this token's filter, %s%s; nothing was stored", event.Position, filter, why), int(event.Position))
	}
	return nil
}

// untaggedBody returns the publications with their origins as level.First wrote
// them, and whether all could be. It may share the batch's memory.
func (b *Batch) untaggedBody() (body []byte, ok bool) {
	if b.tagged == nil {
		return b.publish.Body, true
	}
	untagged, ok := entry.Publish{Body: make([]byte, 0, len(b.publish.Body))}, true
	for event := range b.publish.Events(1, 0) {
		stored, existed := origin.Untagged(event.Origin)
		untagged.Add(event.Data, stored)
		ok = ok && existed
	}
	return untagged.Body, ok
}
