// Package problem is the catalogue of the errors that users can get. Each has
// a stable code, which the front ends turn into a status or a fault.
package problem

import (
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"time"
)

// A Code names a kind of error. Programs rely on these, so none may change.
type Code string

// The catalogue.
const (
	InvalidRequest        Code = "invalid_request"
	InvalidFilter         Code = "invalid_filter"
	InvalidPublication    Code = "invalid_publication"
	WebhookRefused        Code = "webhook_refused"
	Unauthorized          Code = "unauthorized"
	Forbidden             Code = "forbidden"
	NotFound              Code = "not_found"
	MethodNotAllowed      Code = "method_not_allowed"
	AlreadyExists         Code = "already_exists"
	ContinuityUnavailable Code = "continuity_unavailable"
	ChangePending         Code = "change_pending"
	SubscriptionEnded     Code = "subscription_ended"
	LeaseLapsed           Code = "lease_lapsed"
	SequencePassed        Code = "sequence_passed"
	UpgradePending        Code = "upgrade_pending"
	VersionMismatch       Code = "version_mismatch"
	TooLarge              Code = "too_large"
	UnsupportedMediaType  Code = "unsupported_media_type"
	IdempotencyMismatch   Code = "idempotency_mismatch"
	LimitReached          Code = "limit_reached"
	Internal              Code = "internal"
	Unavailable           Code = "unavailable"
	StorageFull           Code = "storage_full"
)

var statuses = map[Code]int{
	InvalidRequest:        http.StatusBadRequest,
	InvalidFilter:         http.StatusBadRequest,
	InvalidPublication:    http.StatusBadRequest,
	WebhookRefused:        http.StatusBadRequest,
	Unauthorized:          http.StatusUnauthorized,
	Forbidden:             http.StatusForbidden,
	NotFound:              http.StatusNotFound,
	MethodNotAllowed:      http.StatusMethodNotAllowed,
	AlreadyExists:         http.StatusConflict,
	ContinuityUnavailable: http.StatusConflict,
	ChangePending:         http.StatusConflict,
	SubscriptionEnded:     http.StatusConflict,
	LeaseLapsed:           http.StatusConflict,
	SequencePassed:        http.StatusConflict,
	UpgradePending:        http.StatusConflict,
	VersionMismatch:       http.StatusPreconditionFailed,
	TooLarge:              http.StatusRequestEntityTooLarge,
	UnsupportedMediaType:  http.StatusUnsupportedMediaType,
	IdempotencyMismatch:   http.StatusUnprocessableEntity,
	LimitReached:          http.StatusTooManyRequests,
	Internal:              http.StatusInternalServerError,
	Unavailable:           http.StatusServiceUnavailable,
	StorageFull:           http.StatusInsufficientStorage,
}

// Status returns the code's HTTP status.
func (c Code) Status() int { return statuses[c] }

// Transient reports whether the same request may succeed a little later.
func (c Code) Transient() bool { return c == LimitReached || c == Unavailable || c == StorageFull }

// An Error is a refusal that a user can act on.
type Error struct {
	Code   Code
	Detail string
	// Item is the place, from 1, of the subscription that a creation failed on.
	Item int
	// InDoubt holds the first and last seq that block a change of consumer.
	InDoubt [2]uint64
	// RetryAfter is how long a transient refusal will last, if that is known.
	RetryAfter time.Duration
	// Cause is what went wrong underneath, such as a language error with its
	// line and column.
	Cause error
}

func (e *Error) Error() string { return e.Detail }

func (e *Error) Unwrap() error { return e.Cause }

// New returns an error with a formatted detail. A %w verb gives the cause.
func New(code Code, format string, args ...any) *Error {
	err := fmt.Errorf(format, args...)
	return &Error{Code: code, Detail: err.Error(), Cause: errors.Unwrap(err)}
}

// From returns the Error in err's chain. Any other error is Internal.
func From(err error) *Error {
	if known, ok := errors.AsType[*Error](err); ok {
		return known
	}
	return New(Internal, "%w", err)
}

// Is reports whether err has the code.
func Is(err error, code Code) bool { return err != nil && From(err).Code == code }

// RetrySeconds is the value of a Retry-After header for a wait, which may be unknown.
func RetrySeconds(wait time.Duration) string {
	return strconv.FormatInt(max(1, int64((wait+time.Second-1)/time.Second)), 10)
}

// AtItem says which of several subscriptions, from 1, err is about.
func AtItem(err error, item int) error {
	located := *From(err)
	located.Item = item
	return &located
}
