package subscription

import "encoding/json"

// Headers are a webhook's further request headers, as a JSON object in order of
// name, or empty. Their values are secret.
type Headers string

// NewHeaders puts headers in their stored form. It checks nothing.
func NewHeaders(values map[string]string) Headers {
	if len(values) == 0 {
		return ""
	}
	text, _ := json.Marshal(values) // text cannot fail
	return Headers(text)
}

// Map returns the headers in a new map, which is never nil.
func (h Headers) Map() map[string]string { return Labels(h).Map() }
