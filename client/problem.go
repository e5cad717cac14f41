package client

import (
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"strconv"
	"time"
)

// A Problem is a refusal, in the form of RFC 9457.
type Problem struct {
	Type   string `json:"type"`
	Title  string `json:"title"`
	Status int    `json:"status"`
	// Code names the kind of error, such as not_found, and never changes. It is
	// empty if something other than the broker answered.
	Code   string `json:"code"`
	Detail string `json:"detail"`
	// Line and Column, from 1, place a mistake in the filter if Code is
	// invalid_filter, and otherwise in the request's body.
	Line   int `json:"line,omitempty"`
	Column int `json:"column,omitempty"`
	// Record says which of several publications or subscriptions, from 1, is at fault.
	Record int `json:"record,omitempty"`
	// InDoubt names the notifications that block a change of consumer.
	InDoubt *SeqRange `json:"in_doubt,omitempty"`
	// RetryAfter is how long the broker asked to be left alone.
	RetryAfter time.Duration `json:"-"`
}

// A SeqRange is a run of one subscription's notifications, edges included.
type SeqRange struct {
	FirstSeq uint64 `json:"first_seq"`
	LastSeq  uint64 `json:"last_seq"`
}

func (p *Problem) Error() string { return p.Detail }

func hasCode(err error, code string) bool {
	p, ok := errors.AsType[*Problem](err)
	return ok && p.Code == code
}

func readProblem(reply *http.Response) *Problem {
	defer reply.Body.Close()
	p := new(Problem)
	body, err := io.ReadAll(io.LimitReader(reply.Body, 1<<20))
	if err != nil || json.Unmarshal(body, p) != nil || p.Detail == "" {
		*p = Problem{Title: http.StatusText(reply.StatusCode)}
		p.Detail = "the server answered " + strconv.Itoa(reply.StatusCode) + " " + p.Title
	}
	p.Status = reply.StatusCode
	if seconds, err := strconv.ParseUint(reply.Header.Get("Retry-After"), 10, 31); err == nil {
		p.RetryAfter = time.Duration(seconds) * time.Second
	}
	return p
}
