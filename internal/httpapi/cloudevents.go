package httpapi

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/tidings/tidings/internal/input"
	"github.com/tidings/tidings/internal/problem"
	"github.com/tidings/tidings/internal/publication"
)

// Events are read here and not by the CloudEvents SDK, which would reorder
// their keys and respell their times.

const (
	typeCloudEvent      = "application/cloudevents+json"
	typeCloudEventBatch = "application/cloudevents-batch+json"
)

var requiredAttributes = []string{"specversion", "id", "source", "type"}

func isBinaryEvent(header http.Header) bool {
	return header["Ce-Specversion"] != nil || header["Ce-Id"] != nil || header["Ce-Type"] != nil || header["Ce-Source"] != nil
}

func eachStructuredEvent(body []byte, options input.Options, add func([]byte) error) error {
	record := 0
	return input.Each(body, options, func(event []byte) error {
		record++
		if err := checkEvent(event); err != nil {
			return problem.AtItem(problem.New(problem.InvalidPublication, "record %d: %w", record, err), record)
		}
		return add(event)
	})
}

func checkEvent(event []byte) error {
	for _, name := range requiredAttributes {
		if value := publication.Field(event, name); len(value) <= len(`""`) || value[0] != '"' {
			return fmt.Errorf("a CloudEvent needs the attribute %q, as text", name)
		}
	}
	if version := decodeText(publication.Field(event, "specversion")); version != "1.0" && version != "0.3" {
		return fmt.Errorf("the CloudEvents specversion %.20q is not known; use 1.0", version)
	}
	return nil
}

// readBinaryEvent gives an event that came as headers and data its structured form.
func readBinaryEvent(header http.Header, t mediaType, data []byte, add func([]byte) error) error {
	attributes, err := headerAttributes(header)
	if err != nil {
		return err
	}
	if t.name == typeForm && json.Valid(data) {
		t.name = ""
	}
	if t.name != "" {
		attributes["datacontenttype"] = header.Get("Content-Type")
	}
	text := []byte{'{'}
	for _, name := range slices.Concat(requiredAttributes, slices.Sorted(maps.Keys(attributes))) {
		if value, ok := attributes[name]; ok {
			text = append(publication.AppendString(text, name), ':')
			text = append(publication.AppendString(text, value), ',')
			delete(attributes, name)
		}
	}
	if text, err = appendData(text, t, data); err != nil {
		return err
	}
	event, err := publication.AppendJSON(nil, append(bytes.TrimSuffix(text, []byte(",")), '}'))
	if err != nil {
		return err
	}
	if err := checkEvent(event); err != nil {
		return err
	}
	return add(event)
}

func headerAttributes(header http.Header) (map[string]string, error) {
	attributes := map[string]string{}
	for key, values := range header {
		name, ok := strings.CutPrefix(strings.ToLower(key), "ce-")
		if !ok {
			continue
		}
		value := values[0]
		// Senders should percent-encode, but some leave a % as it is.
		if decoded, err := url.PathUnescape(value); err == nil && utf8.ValidString(decoded) {
			value = decoded
		}
		if len(values) > 1 || !utf8.ValidString(value) {
			return nil, fmt.Errorf("the header %.80q must appear once, and be UTF-8", key)
		}
		attributes[name] = value
	}
	return attributes, nil
}

func appendData(event []byte, t mediaType, data []byte) ([]byte, error) {
	if len(data) == 0 {
		return event, nil
	}
	text, err := t.toUTF8(data)
	readable := err == nil && utf8.Valid(text)
	switch {
	case readable && (t.isJSON() || t.name == "") && json.Valid(text):
		return append(append(event, `"data":`...), text...), nil
	case t.isJSON():
		return nil, errors.New("the event's data is not the JSON that its Content-Type says")
	case readable && (strings.HasPrefix(t.name, "text/") || strings.HasSuffix(t.name, "xml") || t.name == typeForm):
		return publication.AppendString(append(event, `"data":`...), string(text)), nil
	default:
		return append(base64.StdEncoding.AppendEncode(append(event, `"data_base64":"`...), data), '"'), nil
	}
}
