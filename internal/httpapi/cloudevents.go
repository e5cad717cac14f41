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
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/tidings/tidings/internal/input"
	"github.com/tidings/tidings/internal/problem"
	"github.com/tidings/tidings/internal/publication"
	"github.com/tidings/tidings/internal/source"
)

// Events are read here and not by the CloudEvents SDK, which would reorder
// their keys and respell their times.

const (
	typeCloudEvent      = "application/cloudevents+json"
	typeCloudEventBatch = "application/cloudevents-batch+json"
)

var requiredAttributes = []string{"specversion", "id", "source", "type"}

func (t mediaType) isStructuredEvent() bool {
	return t.name == typeCloudEvent || t.name == typeCloudEventBatch
}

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
		return add(withDecodedData(event))
	})
}

// withDecodedData replaces data_base64 with the data that binary mode would
// give, so that one filter reads both. What is not JSON or text stays as it is.
func withDecodedData(event []byte) []byte {
	const name = "data_base64"
	encoded := publication.Field(event, name)
	if encoded == nil || encoded[0] != '"' || publication.Field(event, "data") != nil {
		return event
	}
	data, err := base64.StdEncoding.DecodeString(decodeText(encoded))
	if err != nil || len(data) == 0 {
		return event
	}
	t := mediaType{name: typeJSON} // which an event with no type implies
	if declared := publication.Field(event, "datacontenttype"); declared != nil && declared[0] == '"' {
		t = parseMediaType(decodeText(declared))
	}
	text := []byte{'{'}
	for m := range publication.Members(event) {
		if keyOf(m) != name {
			text = append(append(append(append(text, '"'), m.Key...), `":`...), m.Value...)
		} else if text, err = appendData(text, t, data); err != nil {
			return event
		}
		text = append(text, ',')
	}
	text[len(text)-1] = '}'
	if decoded, err := publication.AppendJSON(nil, text); err == nil {
		return decoded
	}
	return event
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
		if len(values) > 1 {
			return nil, fmt.Errorf("the header %.80q must appear once", key)
		}
		value := source.HeaderText(values[0])
		// Senders should percent-encode, but some leave a % as it is.
		if decoded, err := url.PathUnescape(values[0]); err == nil && utf8.ValidString(decoded) {
			value = decoded
		}
		attributes[name] = value
	}
	return attributes, nil
}

// meantAsJSON tells an object that is broken from text such as "[INFO] started".
var meantAsJSON = regexp.MustCompile(`^\s*(\[\s*)?\{\s*"`)

func isBinaryControl(r rune) bool { return r < ' ' && !strings.ContainsRune("\t\n\f\r\x1b", r) }

func appendData(event []byte, t mediaType, data []byte) ([]byte, error) {
	if len(data) == 0 {
		return event, nil
	}
	text, err := t.toUTF8(data)
	readable := err == nil && utf8.Valid(text)
	switch {
	case readable && (t.isJSON() || t.name == "") && json.Valid(text):
		return append(append(event, `"data":`...), text...), nil
	case t.isJSON() && meantAsJSON.Match(data):
		return nil, errors.New("the event's data is not the JSON that its Content-Type says")
	// The JavaScript SDK calls all data JSON unless it is told otherwise, and quotes no text.
	case readable && t.isJSON() && !bytes.ContainsFunc(text, isBinaryControl),
		readable && (strings.HasPrefix(t.name, "text/") || strings.HasSuffix(t.name, "xml") || t.name == typeForm):
		return publication.AppendString(append(event, `"data":`...), string(text)), nil
	default:
		return append(base64.StdEncoding.AppendEncode(append(event, `"data_base64":"`...), data), '"'), nil
	}
}
