package webhook

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/tidings/tidings/internal/broker"
	"github.com/tidings/tidings/internal/httpconn"
)

const (
	firstBackoff      = 500 * time.Millisecond
	lastBackoff       = 5 * time.Minute
	longestRetryAfter = 24 * time.Hour
)

// newPool's connections speak HTTP/1.1. HTTP/2 would repeat requests unasked, and make a
// host's endpoints share one connection's limits. A proxy would hide the address from the rule.
func newPool(d *dialer) *httpconn.Pool {
	return &httpconn.Pool{
		Dial:             d.dial,
		HandshakeTimeout: dialTimeout,
		MaxHeaderBytes:   mostReplyBytes,
		// One fsync can find every request between its answer and the next claim. With
		// room for fewer, connections would be closed only to be opened again.
		MaxIdle: laneSlots[answering],
		// Many servers close after 5 s, and a request that crosses with that is in doubt.
		IdleTimeout: 4 * time.Second,
	}
}

// Post makes one request outside the schedule, for a test.
func (s *Sender) Post(ctx context.Context, d *broker.Delivery) broker.Outcome {
	outcome, _ := s.post(ctx, d)
	return outcome
}

// post makes one attempt, and also reports whether the endpoint hung.
func (s *Sender) post(ctx context.Context, d *broker.Delivery) (outcome broker.Outcome, hung bool) {
	began, public := time.Now(), false
	defer func() {
		if a := &outcome.Attempt; outcome.Kind != broker.Unsent {
			a.Time, a.Duration, a.Private = began.UnixNano(), time.Since(began), !public
		}
	}()
	deadline, pause := began.Add(s.timeout), backoff(d.Notifications[0].Attempt)
	request, err := s.newRequest(d)
	if err != nil {
		return broker.Outcome{Kind: broker.Refused, RetryAfter: pause, Error: err.Error()}, false
	}
	conn, err := s.pool.Get(ctx, request.URL, deadline)
	if err != nil && ctx.Err() != nil {
		return broker.Outcome{Kind: broker.Unsent}, false
	} else if err != nil {
		outcome = broker.Outcome{Kind: broker.Refused, RetryAfter: pause}
		outcome.Error, hung = s.explain(err, deadline)
		return outcome, hung
	}
	defer conn.Release()
	public = isPublic(conn.RemoteAddr())

	// From here on, bytes may be on their way.
	reply, err := conn.RoundTrip(request)
	if err == nil {
		defer reply.Body.Close()
		outcome = judge(reply, pause)
		outcome.Attempt.Status, outcome.Attempt.Answer = reply.StatusCode, readAnswer(conn, reply, d.Webhook)
		return outcome, false
	}
	if ctx.Err() != nil {
		return broker.Outcome{Kind: broker.InDoubt, Error: "the broker stopped before the endpoint answered"}, false
	}
	outcome = broker.Outcome{Kind: broker.InDoubt, RetryAfter: pause}
	if outcome.Error, hung = s.explain(err, deadline); !hung && !isLostConnection(err) {
		// Such an error quotes whatever came in place of HTTP.
		outcome.Error, outcome.Attempt.Answer = "the request failed without a valid answer", maskSecrets(err.Error(), true, d.Webhook)
	}
	return outcome, hung
}

// explain words a failure, and reports whether the endpoint hung.
func (s *Sender) explain(err error, deadline time.Time) (reason string, hung bool) {
	if !time.Now().Before(deadline) {
		return fmt.Sprintf("timed out: the endpoint did not answer within %s", s.timeout), true
	}
	network, ok := errors.AsType[net.Error](err)
	return fmt.Sprintf("the request failed: %.300s", err), ok && network.Timeout()
}

func isLostConnection(err error) bool {
	_, network := errors.AsType[net.Error](err)
	return network || errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF)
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
