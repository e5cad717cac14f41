package httpapi

import (
	"context"
	"errors"
	"net/http"

	"github.com/tidings/tidings/client"
	"github.com/tidings/tidings/internal/input"
	"github.com/tidings/tidings/internal/language"
	"github.com/tidings/tidings/internal/problem"
)

const typeProblem = "application/problem+json"

func writeDocument(w http.ResponseWriter, document client.Problem) {
	if problem.Code(document.Code).Transient() {
		w.Header().Set("Retry-After", problem.RetrySeconds(document.RetryAfter))
	}
	if document.Status == http.StatusUnauthorized {
		w.Header().Add("WWW-Authenticate", `Bearer realm="tidings"`)
	}
	body, _ := marshal(document) // text and whole numbers cannot fail
	setContent(w, typeProblem, len(body))
	w.WriteHeader(document.Status)
	_, _ = w.Write(body) // the client has gone
}

// explainError is documentOf, and logs what is not the user's to mend.
func (a *api) explainError(r *http.Request, err error) client.Problem {
	// A request that was ended for a reason, such as a revoked token, gives that one.
	if cause, ok := errors.AsType[*problem.Error](context.Cause(r.Context())); ok {
		err = cause
	}
	document := documentOf(err)
	if document.Code == string(problem.Internal) {
		a.Logger.Error("request failed", "route", r.Pattern, "error", err)
	}
	return document
}

func documentOf(err error) client.Problem {
	p := problem.From(err)
	if p.Code == problem.Internal && (errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded)) {
		p = problem.New(problem.Unavailable, "the request was given up before its outcome was known")
	}
	status := p.Code.Status()
	document := client.Problem{
		Type: "about:blank", Title: http.StatusText(status), Status: status,
		Code: string(p.Code), Detail: p.Detail, Record: p.Item, RetryAfter: p.RetryAfter,
	}
	if p.InDoubt[1] != 0 {
		document.InDoubt = &client.SeqRange{FirstSeq: p.InDoubt[0], LastSeq: p.InDoubt[1]}
	}
	if place, ok := errors.AsType[*input.Error](err); ok {
		document.Line, document.Record = place.Line, place.Record
	}
	if mistake, ok := errors.AsType[*language.Error](err); ok {
		document.Line, document.Column = mistake.Line, mistake.Column
	}
	return document
}

// at places a refusal in a body of several records.
func at(err error, line, record int) error {
	return problem.New(problem.From(err).Code, "%w", &input.Error{Line: line, Record: record, Err: err})
}

func invalid(format string, args ...any) error {
	return problem.New(problem.InvalidRequest, format, args...)
}
