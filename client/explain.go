package client

import (
	"context"
	"encoding/json"
)

// An ExplainRequest asks why a publication does or does not match.
type ExplainRequest struct {
	Filter string `json:"filter"`
	// Publication is a JSON object, or a JSON string that holds bracket or JSON text.
	Publication json.RawMessage `json:"publication"`
}

// An Explanation gives the verdict on each predicate of a filter.
type Explanation struct {
	Match      bool      `json:"match"`
	Predicates []Verdict `json:"predicates"`
	Warnings   []Warning `json:"warnings,omitempty"`
}

// A Verdict says whether one predicate holds, and why.
type Verdict struct {
	Text   string `json:"text"`
	Holds  bool   `json:"holds"`
	Reason string `json:"reason"`
}

// Explain tries a filter on a publication, given as JSON or bracket text.
// Nothing is published.
func (c *Client) Explain(ctx context.Context, filter, publication string) (e Explanation, err error) {
	text, err := json.Marshal(publication)
	if err != nil {
		return e, err
	}
	err = c.post(ctx, "/v1/explain", always, ExplainRequest{filter, text}, &e)
	return e, err
}
