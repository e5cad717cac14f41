package httpapi

import (
	"bytes"
	"errors"
	"net/http"
	"strconv"
	"sync"

	"github.com/tidings/tidings/client"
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
	var report readingReport
	err = eachPublication(r, body.Bytes(), &report, func(data []byte) error {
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
	if batch.Len() == 0 && report.Skipped > 0 {
		return problem.New(problem.InvalidPublication, "the request holds no publication: every line is bad, and without skip-bad and rejects the error says why")
	}
	if batch.Len() == 0 && contentType(r).name == typeCloudEventBatch && len(bytes.TrimSpace(body.Bytes())) > 0 {
		return a.reply(w, http.StatusOK, client.Published{}) // CloudEvents allows an empty batch
	}
	published, err := a.broker.Publish(r.Context(), batch, id)
	if err != nil {
		return err
	}
	if len(report.Warnings) > 0 {
		report.Count, report.First, report.Last = int(published.Last-published.First+1), published.First, published.Last
		return a.reply(w, http.StatusOK, report.Imported)
	}
	text := strconv.AppendUint(append(body.AvailableBuffer(), `{"count":`...), published.Last-published.First+1, 10)
	text = strconv.AppendUint(append(text, `,"first":`...), published.First, 10)
	text = strconv.AppendUint(append(text, `,"last":`...), published.Last, 10)
	a.replyEncoded(w, http.StatusOK, append(text, "}\n"...))
	return nil
}

func eachPublication(r *http.Request, body []byte, report *readingReport, add func([]byte) error) error {
	t := contentType(r)
	structured := t.isStructuredEvent()
	if !structured && isBinaryEvent(r.Header) {
		if r.URL.RawQuery != "" {
			report.warn("the query parameters do nothing here: with ce- headers, the body is the data of one CloudEvent")
		}
		return readBinaryEvent(r.Header, t, body, add)
	}
	options, err := inputOptions(r, t, report)
	if err != nil {
		return err
	}
	if body, err = t.toUTF8(body); err != nil {
		return err
	}
	if err := checkExtractCost(options.Extract, len(body)); err != nil {
		return err
	}
	if structured {
		return eachStructuredEvent(body, options, add)
	}
	return input.Each(body, options, add)
}

func refusePublication(err error) error {
	if _, known := errors.AsType[*problem.Error](err); known {
		return err
	}
	code := problem.InvalidPublication
	if errors.Is(err, publication.ErrTooLarge) {
		code = problem.TooLarge
	}
	return problem.New(code, "%w", rewordedError{err})
}
