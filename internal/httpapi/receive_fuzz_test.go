package httpapi

import (
	"encoding/json"
	"net/http"
	"net/url"
	"testing"
)

func FuzzDeliveryBodies(f *testing.F) {
	const event = `{"specversion":"1.0","id":"1","source":"s","type":"t","data_base64":"eyJhIjoxfQ=="}`
	f.Add(typeForm, "", []byte("a=1&a=%C3%A9&b"))
	f.Add(typeForm+"; charset=latin1", "", []byte("payload=%7B%22a%22%3A%22%E9%22%7D"))
	f.Add(typeJSON, "", []byte(`1,"tenant":"x"`))
	f.Add(typeJSON, "caf\xe9 100%", []byte("plain"))
	f.Add(typeCloudEvent, "", []byte(event))
	f.Add(typeCloudEventBatch, "", []byte("["+event+"]"))
	f.Fuzz(func(t *testing.T, contentType, id string, body []byte) {
		r := &http.Request{URL: new(url.URL), Header: http.Header{"Content-Type": {contentType}}}
		if id != "" {
			for name, value := range map[string]string{"ce-specversion": "1.0", "ce-id": id, "ce-source": "s", "ce-type": "t"} {
				r.Header.Set(name, value)
			}
		}
		// Anything but one whole value could reach outside "body".
		_ = eachBody(r, body, "payload", func(value []byte) error {
			if !json.Valid(value) {
				t.Errorf("not JSON: %q", value)
			}
			return nil
		})
	})
}
