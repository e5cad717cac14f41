package client

import "encoding/json"

// A Consumer is an inbox, a webhook if it has a URL, or a chain if it has
// Publish. The default is the inbox with the subscription's name.
type Consumer struct {
	Inbox string `json:"inbox,omitempty"`
	URL   string `json:"url,omitempty"`
	// Secret signs deliveries. The broker never repeats it.
	Secret string `json:"secret,omitempty"`
	// Batch is the most notifications in one request.
	Batch int `json:"batch,omitempty"`
	// Format is json, cloudevents or data.
	Format string `json:"format,omitempty"`
	// Template shapes a webhook's body, or a chain's publication.
	Template Template `json:"template,omitempty"`
	// Headers go with each request. In a reply, each value is Redacted.
	Headers Headers `json:"headers,omitzero"`
	// Rate is the most requests a second to this URL, for this owner.
	Rate float64 `json:"rate,omitempty"`
	// SecretOverlap is how long a replaced secret signs too. The default is 24h.
	SecretOverlap string `json:"secret_overlap,omitempty"`
	// Publish makes each match a new publication, exactly once.
	Publish bool `json:"publish,omitempty"`
}

// Redacted stands for a header's value in a reply. Sent back, it keeps that value.
const Redacted = "redacted"

// A Template is the text of a JSON value, whose strings may hold placeholders
// such as {{data.user}}.
type Template string

// MarshalJSON implements json.Marshaler.
func (t Template) MarshalJSON() ([]byte, error) {
	if t == "" {
		return []byte("null"), nil
	}
	return []byte(t), nil
}

// UnmarshalJSON implements json.Unmarshaler.
func (t *Template) UnmarshalJSON(text []byte) error {
	if *t = Template(text); *t == "null" {
		*t = ""
	}
	return nil
}

// Headers are names with a value each. Like Labels, they are immutable.
type Headers struct{ Labels }

// NewHeaders returns headers with the given names and values.
func NewHeaders(values map[string]string) Headers { return Headers{NewLabels(values)} }

// A Choice is true or false in JSON. The zero Choice leaves the matter as it is.
type Choice uint8

// The choices.
const (
	Yes Choice = iota + 1
	No
)

// MarshalJSON implements json.Marshaler.
func (c Choice) MarshalJSON() ([]byte, error) {
	if c == 0 {
		return []byte("null"), nil
	}
	return json.Marshal(c == Yes)
}

// UnmarshalJSON implements json.Unmarshaler.
func (c *Choice) UnmarshalJSON(text []byte) error {
	var yes *bool
	err := json.Unmarshal(text, &yes)
	switch {
	case err != nil || yes == nil:
	case *yes:
		*c = Yes
	default:
		*c = No
	}
	return err
}
