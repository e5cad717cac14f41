package webhook

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"net/http/httptrace"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/tidings/tidings/internal/broker"
)

const (
	firstBackoff      = 500 * time.Millisecond
	lastBackoff       = 5 * time.Minute
	longestRetryAfter = 24 * time.Hour
)

func newTransport(d *dialer) *http.Transport {
	// HTTP/2 would repeat requests unasked, and make a host's endpoints share
	// one connection's limits. A proxy would hide the address from the rule.
	var protocols http.Protocols
	protocols.SetHTTP1(true)
	return &http.Transport{
		Protocols:              &protocols,
		DialContext:            d.dial,
		TLSHandshakeTimeout:    dialTimeout,
		DisableCompression:     true,
		MaxResponseHeaderBytes: mostReplyBytes,
		// One fsync can find every request between its answer and the next claim. With
		// room for fewer, connections would be closed only to be opened again.
		MaxIdleConns:        laneSlots[answering],
		MaxIdleConnsPerHost: laneSlots[answering],
		// Many servers close after 5 s, and a request that crosses with that is in doubt.
		IdleConnTimeout: 4 * time.Second,
	}
}

// Post makes one request outside the schedule, for a test.
func (s *Sender) Post(ctx context.Context, d *broker.Delivery) broker.Outcome {
	outcome, _ := s.post(ctx, d)
	return outcome
}

// post makes one attempt, and also reports whether the endpoint hung.
func (s *Sender) post(ctx context.Context, d *broker.Delivery) (outcome broker.Outcome, hung bool) {
	limited, cancel := context.WithTimeout(ctx, s.timeout)
	defer cancel()
	// From the moment that there is a connection, bytes may be on their way.
	var connected, public atomic.Bool
	trace := &httptrace.ClientTrace{GotConn: func(got httptrace.GotConnInfo) {
		public.Store(isPublic(got.Conn.RemoteAddr()))
		connected.Store(true)
	}}
	began := time.Now()
	defer func() {
		if a := &outcome.Attempt; outcome.Kind != broker.Unsent {
			a.Time, a.Duration, a.Private = began.UnixNano(), time.Since(began), !public.Load()
		}
	}()
	outcome = broker.Outcome{Kind: broker.Refused, RetryAfter: backoff(d.Notifications[0].Attempt)}

	request, err := s.newRequest(httptrace.WithClientTrace(limited, trace), d)
	if err != nil {
		outcome.Error = err.Error()
		return outcome, false
	}
	// A Transport, unlike a Client, follows no redirect and keeps the URL out of its errors.
	reply, err := s.transport.RoundTrip(request)
	if err == nil {
		outcome = judge(reply, outcome.RetryAfter)
		outcome.Attempt.Status, outcome.Attempt.Answer = reply.StatusCode, readAnswer(reply, d.Webhook, cancel)
		return outcome, false
	}

	if connected.Load() {
		outcome.Kind = broker.InDoubt
	}
	network, ok := errors.AsType[net.Error](err)
	hung = limited.Err() != nil || ok && network.Timeout()
	switch {
	case ctx.Err() != nil && !connected.Load():
		return broker.Outcome{Kind: broker.Unsent}, false
	case ctx.Err() != nil:
		return broker.Outcome{Kind: broker.InDoubt, Error: "the broker stopped before the endpoint answered"}, false
	case limited.Err() != nil:
		outcome.Error = fmt.Sprintf("timed out: the endpoint did not answer within %s", s.timeout)
	case connected.Load() && !ok && !errors.Is(err, io.EOF) && !errors.Is(err, io.ErrUnexpectedEOF):
		// Such an error quotes whatever came in place of HTTP.
		outcome.Error, outcome.Attempt.Answer = "the request failed without a valid answer", maskSecrets(err.Error(), true, d.Webhook)
	default:
		outcome.Error = fmt.Sprintf("the request failed: %.300s", err)
	}
	return outcome, hung
}

// judge reads a status. Only a 4xx or a 503 says for certain that the
// notification was not taken: a 500 or a gateway's 504 may come after the work.
func judge(reply *http.Response, pause time.Duration) broker.Outcome {
	status := reply.StatusCode
	if status/100 == 2 {
		return broker.Outcome{Kind: broker.Taken}
	}
	asked := retryAfter(reply.Header.Get("Retry-After"), time.Now())
	outcome := broker.Outcome{
		Kind:       broker.InDoubt,
		Error:      strings.TrimSpace(fmt.Sprintf("the endpoint answered %d %s", status, http.StatusText(status))),
		RetryAfter: max(pause, asked),
	}
	if status == http.StatusTooManyRequests || status == http.StatusServiceUnavailable {
		outcome.HoldBack = asked
	}
	switch {
	case status == http.StatusGone:
		outcome.Kind, outcome.Pause, outcome.RetryAfter = broker.Refused, true, 0
	case status/100 == 4 || status == http.StatusServiceUnavailable:
		outcome.Kind = broker.Refused
	case status/100 == 3:
		outcome.Error += "; redirects are not followed"
	}
	return outcome
}

func retryAfter(header string, now time.Time) time.Duration {
	if seconds, err := strconv.ParseUint(header, 10, 32); err == nil || errors.Is(err, strconv.ErrRange) {
		return min(time.Duration(seconds)*time.Second, longestRetryAfter)
	}
	if date, err := http.ParseTime(header); err == nil {
		return min(max(date.Sub(now), 0), longestRetryAfter)
	}
	return 0
}

// backoff is the pause after a failed attempt, from 1. It doubles, and up to a
// quarter is added so that subscriptions that failed together drift apart.
func backoff(attempt int) time.Duration {
	base := min(firstBackoff<<min(max(attempt-1, 0), 16), lastBackoff*4/5)
	return base + rand.N(base/4)
}
