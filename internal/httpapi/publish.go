package httpapi

import (
	"cmp"
	"errors"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/tidings/tidings/internal/broker"
	"github.com/tidings/tidings/internal/input"
	"github.com/tidings/tidings/internal/limit"
	"github.com/tidings/tidings/internal/problem"
	"github.com/tidings/tidings/internal/publication"
)

// However short a publication is, it counts as this much in flight.
const leastPublicationBytes = 24

var batches = sync.Pool{New: func() any { return new(broker.Batch) }}

func (a *api) publish(w http.ResponseWriter, r *http.Request) error {
	id, err := broker.ParseRequestID(r.Header.Get)
	if err != nil {
		return err
	}
	body, batch := newBuffer(), batches.Get().(*broker.Batch)
	defer func() {
		if body.Cap() <= mostPooled {
			batch.Reset()
			batches.Put(batch)
		}
		recycle(body)
	}()
	if err := a.readBody(w, r, body); err != nil {
		return err
	}
	// CSV repeats its header in every row, so a small body can become a large batch.
	size, reserved := 0, body.Len()
	err = eachPublication(r, body.Bytes(), func(data []byte) error {
		if size += max(len(data), leastPublicationBytes); size > reserved {
			reserved = size + size/4
			if err := limit.Reserve(r.Context(), int64(reserved)); err != nil {
				return err
			}
		}
		return batch.Add(data)
	})
	if err != nil {
		return refusePublication(err)
	}
	published, err := a.broker.Publish(r.Context(), batch, id)
	if err != nil {
		return err
	}
	text := strconv.AppendUint(append(body.AvailableBuffer(), `{"count":`...), published.Last-published.First+1, 10)
	text = strconv.AppendUint(append(text, `,"first":`...), published.First, 10)
	text = strconv.AppendUint(append(text, `,"last":`...), published.Last, 10)
	a.replyEncoded(w, http.StatusOK, append(text, "}\n"...))
	return nil
}

func eachPublication(r *http.Request, body []byte, add func([]byte) error) error {
	t := contentType(r)
	structured := t.name == typeCloudEvent || t.name == typeCloudEventBatch
	if !structured && isBinaryEvent(r.Header) {
		return readBinaryEvent(r.Header, t, body, add)
	}
	options, err := inputOptions(r, t)
	if err != nil {
		return err
	}
	if body, err = t.toUTF8(body); err != nil {
		return err
	}
	if structured {
		return eachStructuredEvent(body, options, add)
	}
	return input.Each(body, options, add)
}

// inputParameters settle an ambiguous body. They are named like the flags of
// tidings pub, because the reader's errors speak of those.
var inputParameters = []string{"format", "records", "encoding", "delimiter", "decimal", "header-line", "short-rows"}

func inputOptions(r *http.Request, t mediaType) (o input.Options, err error) {
	// Compression comes only by Content-Encoding, where the limit applies to it.
	o = input.Options{NoGzip: true, StrictJSON: true, NoLoneLine: true, Now: time.Now}
	if o.Format, err = formatOf(t); err != nil || r.URL.RawQuery == "" {
		return o, err
	}
	query := queryOf(r)
	for _, name := range inputParameters {
		if query.Has(name) {
			if err := setInputOption(&o, name, query.Get(name)); err != nil {
				return o, invalid("%s: %w", name, err)
			}
		}
	}
	return o, nil
}

func setInputOption(o *input.Options, name, value string) (err error) {
	switch name {
	case "format":
		o.Format, err = input.ParseFormat(value)
	case "records":
		o.Records = value
	case "encoding":
		o.Encoding, err = value, input.CheckEncoding(value)
	case "delimiter":
		o.Delimiter, err = input.ParseDelimiter(value)
	case "decimal":
		o.Decimal, err = input.ParseDecimal(value)
	case "header-line":
		if o.HeaderLine, err = strconv.Atoi(value); err != nil || o.HeaderLine < 1 {
			err = errors.New("it must be a whole number from 1")
		}
	case "short-rows":
		if o.ShortRows, err = strconv.ParseBool(cmp.Or(value, "true")); err != nil {
			err = errors.New("it must be true or false")
		}
	}
	return err
}

func formatOf(t mediaType) (input.Format, error) {
	switch {
	case t.isJSON():
		return input.JSON, nil
	case t.isJSONLines():
		return input.JSONLines, nil
	case t.name == "text/csv", t.name == "application/csv", t.name == "text/tab-separated-values":
		return input.CSV, nil
	case t.name == "", t.name == typeForm, t.name == typeBinary,
		strings.HasPrefix(t.name, "text/") && t.name != "text/xml" && t.name != "text/html":
		return input.Sniff, nil
	}
	return 0, problem.New(problem.UnsupportedMediaType,
		"publications cannot be %.80q; send application/json, application/x-ndjson, text/csv, CloudEvents, or bracket text as text/plain", t.name)
}

func refusePublication(err error) error {
	if _, known := errors.AsType[*problem.Error](err); known {
		return err
	}
	code := problem.InvalidPublication
	if errors.Is(err, publication.ErrTooLarge) {
		code = problem.TooLarge
	}
	for _, name := range inputParameters {
		if strings.Contains(err.Error(), " --"+name) {
			return problem.New(code, "%w (over HTTP, --%s is the query parameter %[2]q)", err, name)
		}
	}
	return problem.New(code, "%w", err)
}
