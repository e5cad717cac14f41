package httpapi

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"unicode/utf8"

	"github.com/tidings/tidings/internal/access"
	"github.com/tidings/tidings/internal/limit"
	"github.com/tidings/tidings/internal/problem"
	"github.com/tidings/tidings/internal/publication"
	"github.com/tidings/tidings/internal/source"
)

const requestOriginHeader = "WebHook-Request-Origin"

var errDeliveryTooLarge = problem.New(problem.TooLarge, "the body is larger than the limit of %d MiB for a source", source.MaxBodyBytes>>20)

// receive does the same for every name until the source has admitted the sender,
// and takes memory only for bytes that have arrived.
func (a *api) receive(w http.ResponseWriter, r *http.Request) error {
	if _, err := access.Require(r.Context(), access.Publish); err != nil {
		limit.AsStranger(r.Context())
	}
	if r.ContentLength > source.MaxBodyBytes {
		return errDeliveryTooLarge
	}
	var raw bytes.Buffer
	if err := readAll(&raw, io.LimitReader(r.Body, source.MaxBodyBytes+1)); err != nil {
		return err
	}
	if raw.Len() > source.MaxBodyBytes {
		return errDeliveryTooLarge
	}
	read := func(formField string, add func([]byte) error) error {
		body := &raw
		if r.Header.Get("Content-Encoding") != "" {
			body = bytes.NewBuffer(bytes.Clone(raw.Bytes())) // the signature may be checked again
			if err := decompress(w, r, body); err != nil {
				return err
			}
		}
		if err := eachBody(r, body.Bytes(), formField, add); err != nil {
			return refuseBody(err)
		}
		return nil
	}
	err := a.sources.Receive(r.Context(), source.Delivery{Source: r.PathValue("name"), Header: r.Header, Body: raw.Bytes(), Read: read})
	if err == nil {
		w.WriteHeader(http.StatusAccepted) // Knative would take a body for an event in reply
	}
	return err
}

func refuseBody(err error) error {
	if syntax, ok := errors.AsType[*publication.SyntaxError](err); ok {
		// Its offset is within the publication, and would mislead.
		return problem.New(problem.InvalidPublication, "the body cannot be published: %s", syntax.Message)
	}
	return refusePublication(err)
}

// eachBody gives add the JSON that a delivery stands for: one value, or one for each event of a batch.
func eachBody(r *http.Request, body []byte, formField string, add func([]byte) error) error {
	t := contentType(r)
	if t.isStructuredEvent() || isBinaryEvent(r.Header) {
		return eachPublication(r, body, new(readingReport), add)
	}
	text, err := t.toUTF8(body)
	if err != nil {
		return err
	}
	text = bytes.TrimSpace(bytes.TrimPrefix(text, byteOrderMark))
	switch {
	case len(text) == 0:
		return add([]byte("null"))
	case json.Valid(text): // curl calls everything a form, and some services call JSON plain text
		return add(text)
	case t.isJSON() || text[0] == '{':
		return fmt.Errorf("the body is not JSON: %w", json.Unmarshal(text, new(struct{})))
	case t.name == typeForm:
		form, err := formAsJSON(string(body), t, formField)
		if err != nil {
			return err
		}
		return add(form)
	}
	return problem.New(problem.UnsupportedMediaType, "a source takes JSON, a form or a CloudEvent, and this body of type %.80q is none of them", t.name)
}

const maxFormFields = 10_000

// formAsJSON makes an object of texts, in the form's order. A name that is repeated gets an array.
func formAsJSON(form string, t mediaType, jsonField string) ([]byte, error) {
	if strings.Count(form, "&") >= maxFormFields {
		return nil, problem.New(problem.TooLarge, "the form has more than the limit of %d fields", maxFormFields)
	}
	var names []string
	values := map[string][]string{}
	for pair := range strings.SplitSeq(form, "&") {
		if pair == "" {
			continue
		}
		name, value, _ := strings.Cut(pair, "=")
		name, nameErr := formText(name, t)
		value, valueErr := formText(value, t)
		if nameErr != nil || valueErr != nil {
			return nil, errors.New("the form must be percent-encoded, and UTF-8 unless its Content-Type names a charset")
		}
		if values[name] == nil {
			names = append(names, name)
		}
		values[name] = append(values[name], value)
	}
	if only := values[jsonField]; jsonField != "" && len(names) == 1 && len(only) == 1 && json.Valid([]byte(only[0])) {
		return []byte(only[0]), nil
	}
	object := make([]string, len(names))
	for i, name := range names {
		list := values[name]
		for j := range list {
			list[j] = string(publication.AppendString(nil, list[j]))
		}
		value := strings.Join(list, ",")
		if len(list) > 1 {
			value = "[" + value + "]"
		}
		object[i] = string(publication.AppendString(nil, name)) + ":" + value
	}
	return []byte("{" + strings.Join(object, ",") + "}"), nil
}

func formText(escaped string, t mediaType) (string, error) {
	raw, err := url.QueryUnescape(escaped)
	if err != nil {
		return "", err
	}
	text, err := t.toUTF8([]byte(raw))
	if err == nil && !utf8.Valid(text) {
		err = errors.New("not UTF-8")
	}
	return string(text), err
}

// handshake is the "abuse protection" of the CloudEvents specification for webhooks.
func (a *api) handshake(w http.ResponseWriter, r *http.Request) error {
	origin := r.Header.Get(requestOriginHeader)
	if origin == "" { // only the handshake is public
		if _, err := access.Require(r.Context(), access.Known); err != nil {
			return err
		}
	}
	if err := a.sources.Consent(r.Context(), r.PathValue("name")); err != nil {
		return err
	}
	w.Header().Set("Allow", "OPTIONS, POST")
	if origin != "" {
		w.Header().Set("WebHook-Allowed-Origin", origin)
		w.Header().Set("WebHook-Allowed-Rate", "*")
	}
	return nil
}
