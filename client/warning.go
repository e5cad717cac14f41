package client

import (
	"encoding/json"
	"fmt"
	"net/http"
)

// A Warning points at a part of a filter, or of a consumer, that is legal, and probably not what was meant.
type Warning struct {
	Message string `json:"message"`
	// Line and Column, from 1, place it in the filter. They are 0 if it is about the consumer.
	Line   int `json:"line"`
	Column int `json:"column"`
	// Excerpt is that line of the filter, with a caret on a line below it.
	Excerpt string `json:"excerpt,omitempty"`
	// Record says which of several subscriptions, from 1, it is about.
	Record int `json:"record,omitempty"`
}

// String lays the warning out for a terminal.
func (w Warning) String() string {
	if w.Line == 0 {
		return w.Message
	}
	text := fmt.Sprintf("%d:%d: %s", w.Line, w.Column, w.Message)
	if w.Excerpt != "" {
		text += "\n" + w.Excerpt
	}
	return text
}

// WithWarnings has Create, CreateAll, Put, Update and Watch pass the broker's warnings
// about their filters and consumers to report, before they return. Concurrent calls report
// concurrently. Explain returns its warnings instead.
func WithWarnings(report func(Warning)) Option { return func(c *Client) { c.onWarning = report } }

// A warnedSubscription keeps the list out of Subscription, which callers compare with ==.
type warnedSubscription struct {
	Subscription
	Warnings []Warning `json:"warnings"`
}

func (c *Client) warn(warnings []Warning) {
	if c.onWarning == nil {
		return
	}
	for _, w := range warnings {
		c.onWarning(w)
	}
}

// warningsIn reads those of a watch. One that a proxy has mangled is no reason to fail.
func warningsIn(header http.Header) (warnings []Warning) {
	if json.Unmarshal([]byte(header.Get("Tidings-Warnings")), &warnings) != nil {
		return nil
	}
	return warnings
}
