package wsn

import (
	"encoding/json"

	"github.com/tidings/tidings/internal/subscription"
	"github.com/tidings/tidings/internal/wsn/topic"
)

// details says how a subscriber wants its messages. It is stored as
// Policy.Details, and its zero value serves a subscription made over HTTP.
type details struct {
	SOAP string `json:"soap,omitempty"`
	// Base is the URL by which the subscriber knows the broker.
	Base    string        `json:"base,omitempty"`
	Dialect topic.Dialect `json:"dialect,omitempty"`
	Raw     bool          `json:"raw,omitempty"`
}

func detailsOf(p subscription.Policy) (d details) {
	_ = json.Unmarshal([]byte(p.Details), &d) // only empty text fails
	return d
}

func editDetails(p *subscription.Policy, edit func(*details)) {
	d := detailsOf(*p)
	edit(&d)
	text, _ := json.Marshal(d) // strings and a boolean cannot fail
	p.Details = string(text)
}

// adopt notes the ways of the first SOAP client to set a subscription's properties.
func adopt(p *subscription.Policy, q *request) {
	if p.Details == "" {
		editDetails(p, func(d *details) { d.SOAP, d.Base = q.version.number, q.base })
	}
}

func (d details) version() *version {
	if d.SOAP == soap11.number {
		return soap11
	}
	return soap12
}
