package client

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
)

// ErrAnswerLost is in the chain of an error from PublishLines when a try was
// stored, but its answer never came.
var ErrAnswerLost = errors.New("an earlier try was stored, and its answer was lost")

// PublishLines publishes JSON Lines through a proxy that may allow less than
// the broker does. While the answer is 413, it tries the first half alone. It
// returns the lines that it has not stored, for the next call.
func (c *Client) PublishLines(ctx context.Context, lines []byte) (published Published, rest []byte, err error) {
	size := len(lines)
	// All the tries have one identity. Should one that got no answer have been
	// stored after all, the broker then refuses the smaller ones.
	imported, err := c.publishOnce(ctx, "", func(identity http.Header) (Imported, error) {
		for {
			imported, err := c.publish(ctx, Body{ContentType: "application/x-ndjson", Data: lines[:size]}, identity)
			refusal, refused := errors.AsType[*Problem](err)
			half := firstHalf(lines[:size])
			if !refused || refusal.Status != http.StatusRequestEntityTooLarge || half == size {
				return imported, err
			}
			size = half
		}
	})
	switch {
	case size < len(lines) && hasCode(err, "idempotency_mismatch"):
		return Published{}, lines, fmt.Errorf("a batch got 413, but %w", ErrAnswerLost)
	case err != nil:
		return Published{}, lines, err
	}
	return Published{Count: imported.Count, First: imported.First, Last: imported.Last}, lines[size:], nil
}

// firstHalf returns where a line ends near the middle, or the end if there is only one line.
func firstHalf(lines []byte) int {
	middle := len(lines) / 2
	if end := bytes.LastIndexByte(lines[:middle], '\n'); end >= 0 {
		return end + 1
	}
	if end := bytes.IndexByte(lines[middle:], '\n'); end >= 0 {
		return middle + end + 1
	}
	return len(lines)
}
