package client

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
)

// Published says where the publications of one request were stored.
type Published struct {
	Count int    `json:"count"`
	First uint64 `json:"first"`
	Last  uint64 `json:"last"`
}

// Publish stores all the publications, each a JSON object, or none. However
// often it has to retry, they are stored once.
func (c *Client) Publish(ctx context.Context, publications ...json.RawMessage) (Published, error) {
	size := 2
	for i, publication := range publications {
		// Otherwise one could pass for several, or for part of its neighbour.
		if !oneObject(publication) {
			return Published{}, fmt.Errorf("publication %d is not one JSON object", i+1)
		}
		size += len(publication) + 1
	}
	body := append(make([]byte, 0, size), '[')
	for i, publication := range publications {
		if i > 0 {
			body = append(body, ',')
		}
		body = append(body, publication...)
	}
	return c.PublishBody(ctx, Body{ContentType: "application/json", Data: append(body, ']')})
}

// A Body is a request's worth of publications, at most 16 MiB.
type Body struct {
	// ContentType is application/json, application/x-ndjson, text/csv or a
	// CloudEvents type. If it is empty the broker tells the format from Data,
	// which may also be bracket text or a log.
	ContentType string
	Data        []byte
	// IdempotencyKey makes a repetition within 10 minutes harmless, even from
	// another process. This call's own retries are harmless without it.
	IdempotencyKey string
	// Parameters say how to read Data. They are the route's query parameters,
	// such as format, extract, zone and skip-bad.
	Parameters url.Values
}

// Imported is Published, with what the broker had to say about reading the body.
type Imported struct {
	Count int    `json:"count"`
	First uint64 `json:"first"`
	Last  uint64 `json:"last"`
	// Skipped counts the bad lines that the parameter skip-bad or rejects passed over.
	Skipped int `json:"skipped,omitempty"`
	// Rejects has the first 100 of them, if the parameter rejects asked.
	Rejects  []Reject       `json:"rejects,omitempty"`
	Warnings []InputWarning `json:"warnings,omitempty"`
}

// A Reject is a bad line of a body. Its text is cut at 1 KiB.
type Reject struct {
	Line int    `json:"line"`
	Text string `json:"text"`
}

// An InputWarning tells of something that was assumed about a body, or passed over.
type InputWarning struct {
	Message string `json:"message"`
}

// PublishBody is Publish for publications that are already encoded.
func (c *Client) PublishBody(ctx context.Context, body Body) (Published, error) {
	imported, err := c.Import(ctx, body)
	return Published{Count: imported.Count, First: imported.First, Last: imported.Last}, err
}

// Import is PublishBody, and also returns the broker's warnings and what it skipped.
func (c *Client) Import(ctx context.Context, body Body) (Imported, error) {
	return c.publishOnce(ctx, body.IdempotencyKey, func(identity http.Header) (Imported, error) { return c.publish(ctx, body, identity) })
}

// A sender publishes with the headers that let the broker recognise a repeat.
type sender func(identity http.Header) (Imported, error)

// publishOnce identifies a request by the key, or if that is "" by means of its own.
func (c *Client) publishOnce(ctx context.Context, key string, send sender) (Imported, error) {
	if key == "" {
		offered, err := c.offersProducers(ctx)
		if err != nil {
			return Imported{}, err
		}
		if offered {
			// A broker that refuses producers has stored nothing from this one, so a key can take over.
			if published, err := c.publishAsProducer(send); !hasCode(err, "upgrade_pending") {
				return published, err
			}
		}
		key = rand.Text()
	}
	return send(http.Header{"Idempotency-Key": {key}})
}

func (c *Client) publishAsProducer(send sender) (Imported, error) {
	p := c.producers.next()
	published, err := send(http.Header{"Tidings-Producer": {p.id}, "Tidings-Sequence": {strconv.FormatUint(p.sequence, 10)}})
	// These two mean that something else uses the id, as the copy of a process would.
	if !hasCode(err, "sequence_passed") && !hasCode(err, "idempotency_mismatch") {
		c.producers.put(p)
	}
	return published, err
}

func (c *Client) publish(ctx context.Context, body Body, header http.Header) (published Imported, err error) {
	header.Set("Content-Type", cmp.Or(body.ContentType, "text/plain"))
	path := "/v1/publications"
	if len(body.Parameters) > 0 {
		path += "?" + body.Parameters.Encode()
	}
	err = c.call(ctx, request{method: http.MethodPost, path: path, header: header, body: body.Data, retry: always}, nil, &published)
	return published, err
}
