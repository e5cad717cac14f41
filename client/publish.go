package client

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"net/http"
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
	// which may also be bracket text.
	ContentType string
	Data        []byte
	// IdempotencyKey makes a repetition within 10 minutes harmless, even from
	// another process. If it is empty, a random one covers this call's retries.
	IdempotencyKey string
}

// PublishBody is Publish for publications that are already encoded.
func (c *Client) PublishBody(ctx context.Context, body Body) (published Published, err error) {
	if body.IdempotencyKey == "" {
		body.IdempotencyKey = rand.Text()
	}
	if body.ContentType == "" {
		body.ContentType = "text/plain"
	}
	header := http.Header{"Content-Type": {body.ContentType}, "Idempotency-Key": {body.IdempotencyKey}}
	err = c.call(ctx, request{http.MethodPost, "/v1/publications", header, body.Data, always}, nil, &published)
	return published, err
}
