package wsn

import (
	"math"

	"bytes"
	"sync/atomic"

	"github.com/tidings/tidings/internal/level"
	"github.com/tidings/tidings/internal/publication"
	"github.com/tidings/tidings/internal/subscription"
	"github.com/tidings/tidings/internal/wsn/xmltree"
)

// A guard is a wsnt:Filter, or one of these.
const (
	// guardAll stands for the absence of a Filter.
	guardAll = "wsn:all"
	// guardDirect passes only the messages that were sent to a pull point.
	guardDirect = "wsn:direct"
)

// The XPath of one filter gets baseSteps on a payload, and stepsPerByte for
// each byte up to the size of the largest publication.
const (
	baseSteps    = 100_000
	stepsPerByte = 4
)

// About what a step, a topic expression and parsing a byte of XML cost, in nanoseconds.
const (
	stepWork  = 30
	topicWork = 200
	parseWork = 20
)

// CompileGuard is the broker's Options.CompileGuard.
func CompileGuard(guard string, at level.Level) (subscription.Guard, error) {
	f := &filter{level: max(at, level.First), regexpWorkLeft: new(math.MaxInt)}
	switch guard {
	case guardDirect:
		return subscription.Guard{Passes: func(e publication.Event) (bool, int) { return isDirect(e), 0 }}, nil
	case guardAll:
		return subscription.Guard{Passes: f.passes}, nil
	}
	element, err := xmltree.Parse(guard)
	if err == nil {
		err = f.read(element)
	}
	compiled := subscription.Guard{Passes: f.passes, Work: len(f.topics)*topicWork + len(guard)}
	if f.topics != nil {
		compiled.WorkPerByte = 1
	}
	for _, pattern := range f.patterns {
		compiled.WorkPerByte += pattern.WorkPerByte()
		compiled.RegexpBytes += pattern.RegexpCost.Bytes
	}
	if f.content != nil {
		compiled.WorkPerByte += parseWork
	}
	return compiled, err
}

func (f *filter) passes(e publication.Event) (passes bool, work int) {
	if passes = f.passesWithoutXPath(e); !passes || f.content == nil {
		return passes, 0
	}
	return f.contentPasses(documentOf(e))
}

func (f *filter) passesWithoutXPath(e publication.Event) bool {
	if isDirect(e) {
		return false
	}
	if f.topics != nil {
		t := topicOf(e)
		for _, expression := range f.topics {
			if !expression.Matches(t) {
				return false
			}
		}
	}
	for _, pattern := range f.patterns {
		if !pattern.Selects(e.Data) {
			return false
		}
	}
	return true
}

// contentPasses lets through what it cannot decide within the budget: the
// consumer can discard a message, but would never learn of a lost one.
func (f *filter) contentPasses(d *document) (passes bool, work int) {
	if d.root == nil {
		return true, 0
	}
	each := (baseSteps + stepsPerByte*min(d.size, publication.MaxBytes)) / len(f.content)
	for _, condition := range f.content {
		left := each
		holds, err := condition.Spend(d.root, &left)
		if work += (each - left) * stepWork; !holds && err == nil {
			return false, work
		}
	}
	return true, work
}

// A document is the parsed payload of an event. Its root is nil if that is
// past the limits of XML.
type document struct {
	event publication.Event
	root  *xmltree.Node
	size  int
}

// lastDocument lets the guards that see one event in a row share its tree.
var lastDocument atomic.Pointer[document]

func documentOf(e publication.Event) *document {
	if d := lastDocument.Load(); d != nil && bytes.Equal(d.event.Data, e.Data) && bytes.Equal(d.event.Origin, e.Origin) {
		return d
	}
	d := &document{event: e.Clone()}
	if source, faithful := payloadOf(e); faithful {
		d.root, _ = xmltree.Parse(string(source))
		d.size = len(source)
	}
	lastDocument.Store(d)
	return d
}
