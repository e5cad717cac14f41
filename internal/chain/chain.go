// Package chain turns the matches of a chained subscription into publications,
// and notices when it feeds on its own results. The broker stores what it decides.
package chain

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tidings/tidings/internal/access"
	"github.com/tidings/tidings/internal/notification"
	"github.com/tidings/tidings/internal/origin"
	"github.com/tidings/tidings/internal/problem"
	"github.com/tidings/tidings/internal/publication"
	"github.com/tidings/tidings/internal/subscription"
	"github.com/tidings/tidings/internal/template"
)

// MaxDepth is how many chained subscriptions may lie between a publisher and a result.
const MaxDepth = 8

var (
	errTooDeep  = fmt.Errorf("the result would have depth %d, and the limit is %d; do the rules form a loop?", MaxDepth+1, MaxDepth)
	errTooLarge = fmt.Errorf("the result is larger than the limit of %d bytes for a publication", publication.MaxBytes)
	errGap      = errors.New("a gap notice is not published")
)

// A Maker makes one subscription's results. It is not safe for concurrent use.
type Maker struct {
	number uint64
	// render appends a match's result, which may be any JSON value.
	render  func([]byte, *notification.Notification) ([]byte, error)
	filters []*access.Filter
	// rendered and checked are reused from one result to the next.
	rendered, checked []byte
}

// NewMaker takes a subscription's number, its consumer, and the filters that bound it, which may be "".
func NewMaker(number uint64, consumer *subscription.Webhook, bounds ...string) (m *Maker, err error) {
	m = &Maker{number: number}
	for _, text := range bounds {
		if text == "" {
			continue
		}
		filter, err := access.ParseFilter(text)
		if err != nil {
			return nil, err
		}
		m.filters = append(m.filters, filter)
	}
	m.render, err = renderer(consumer)
	return m, err
}

func renderer(consumer *subscription.Webhook) (func([]byte, *notification.Notification) ([]byte, error), error) {
	if consumer.Template == "" {
		var encoder notification.Encoder
		return func(dst []byte, n *notification.Notification) ([]byte, error) { return encoder.Append(dst, n), nil }, nil
	}
	t, err := template.Parse(consumer.Template)
	return func(dst []byte, n *notification.Notification) ([]byte, error) {
		return t.Append(dst, n, publication.MaxBytes)
	}, err
}

// CheckTemplate refuses a chain's template that has a mistake, or could never give an object. It may be "".
func CheckTemplate(source string) error {
	if source == "" {
		return nil
	}
	if _, err := template.Parse(source); err != nil {
		return problem.New(problem.InvalidRequest, "%w", err)
	}
	source = strings.TrimSpace(source)
	onePlaceholder := strings.HasPrefix(source, `"{{`) && strings.Index(source, "}}") == len(source)-len(`}}"`)
	if source[0] != '{' && !onePlaceholder {
		return problem.New(problem.InvalidRequest,
			`a publication is a JSON object, so the template must be an object, or one placeholder that gives one, such as "{{data}}"`)
	}
	return nil
}

// A Result is what becomes of a match.
type Result struct {
	// Data is the publication. It is valid until the next call of Make.
	Data  []byte
	Facts origin.Facts
	// Err says why there is no publication, but a dead letter.
	Err error
}

// Make returns the result of a match. A gap gets an error, so that its loss stays visible.
func (m *Maker) Make(n *notification.Notification) (r Result) {
	if n.Kind != notification.Match {
		return Result{Err: errGap}
	}
	for i := range n.Events {
		if parent := origin.FactsOf(n.Events[i].Origin); parent.Depth > r.Facts.Depth {
			r.Facts = origin.Facts{Depth: parent.Depth, Trail: parent.Trail}
		}
	}
	r.Facts.Depth++
	r.Facts.Trail = append(slices.Clip(r.Facts.Trail), origin.Hop{Subscription: m.number, Seq: n.Seq})
	if r.Facts.Depth > MaxDepth {
		r.Err = errTooDeep
	} else {
		r.Data, r.Err = m.publication(n)
	}
	return r
}

// publication holds a result to all that a publisher's own would have to pass.
func (m *Maker) publication(n *notification.Notification) (_ []byte, err error) {
	if m.rendered, err = m.render(m.rendered[:0], n); err == nil {
		m.checked, err = publication.AppendJSON(m.checked[:0], m.rendered)
	}
	switch {
	case errors.Is(err, template.ErrTooLarge) || errors.Is(err, publication.ErrTooLarge):
		return nil, errTooLarge
	case err != nil:
		return nil, fmt.Errorf("the result is not a publication: %w", err)
	}
	for _, filter := range m.filters {
		if !filter.MayPublish(m.checked) {
			return nil, fmt.Errorf("the result is outside the owner's filter or the bound, %s", filter)
		}
	}
	return m.checked, nil
}
