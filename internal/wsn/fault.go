package wsn

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/tidings/tidings/internal/problem"
)

// A code is a SOAP fault code, by its names in SOAP 1.1 and 1.2.
type code struct{ in11, in12 string }

var (
	codeSender          = code{"s:Client", "s:Sender"}
	codeReceiver        = code{"s:Server", "s:Receiver"}
	codeMustUnderstand  = code{"s:MustUnderstand", "s:MustUnderstand"}
	codeVersionMismatch = code{"s:VersionMismatch", "s:VersionMismatch"}
)

// The faults that several operations raise. Names leave out their "Fault".
const (
	faultUnknownResource   = "r:ResourceUnknown"
	faultInvalidTopic      = "wsnt:InvalidTopicExpression"
	faultInvalidContent    = "wsnt:InvalidMessageContentExpression"
	faultUnsupportedPolicy = "wsnt:UnsupportedPolicyRequest"
	faultInitialTime       = "wsnt:UnacceptableInitialTerminationTime"
	faultInvalidProperty   = "rp:InvalidResourcePropertyQName"
)

// A fault is a refusal in SOAP's terms.
type fault struct {
	retryAfter time.Duration
	code       code
	// name is that of the detail element; with "", there is none.
	name        string
	description string
	cause       *fault
	// fields are the detail's own children, after those of every fault.
	fields markup
	header markup
	// origin is the broker's code, if the refusal is the broker's.
	origin problem.Code
}

func (f *fault) Error() string { return f.description }

func refuse(name, format string, args ...any) *fault {
	return &fault{code: codeSender, name: name, description: fmt.Sprintf(format, args...)}
}

func (f *fault) with(fields ...markup) *fault {
	for _, field := range fields {
		f.fields += field
	}
	return f
}

// asFault translates an error. One that has no fault of its own gets otherwise.
func asFault(err error, otherwise string) *fault {
	if f, ok := errors.AsType[*fault](err); ok {
		return f
	}
	p := problem.From(err)
	f := &fault{code: codeSender, name: otherwise, description: p.Detail, origin: p.Code, retryAfter: p.RetryAfter}
	switch p.Code {
	case problem.NotFound:
		f.name = faultUnknownResource
	case problem.InvalidFilter:
		f.name = faultInvalidContent
	case problem.ContinuityUnavailable:
		return unkeptContinuity(p)
	case problem.Internal:
		f.code, f.description = codeReceiver, "the broker failed; its log says why"
	default:
		if p.Code.Transient() {
			f.code = codeReceiver
		}
	}
	return f
}

// transportCodes keep their HTTP status, on which clients and proxies act.
var transportCodes = []problem.Code{
	problem.Unauthorized, problem.Forbidden, problem.MethodNotAllowed, problem.TooLarge, problem.UnsupportedMediaType,
}

func (f *fault) status(v *version) int {
	switch {
	case f.origin.Transient() || slices.Contains(transportCodes, f.origin):
		return f.origin.Status()
	case f.code == codeSender && v == soap12:
		return http.StatusBadRequest
	default:
		return http.StatusInternalServerError
	}
}

func (f *fault) action() string {
	switch prefix, _, _ := strings.Cut(f.name, ":"); prefix {
	case "":
		return spaceAddressing + "/soap/fault"
	case "wsnt", "br":
		return oasis + "wsn/fault"
	default:
		return oasis + "wsrf/fault"
	}
}

func (f *fault) detail() markup {
	content := []markup{tag("bf:Timestamp").Text(dateTime(time.Now()))}
	if f.origin != "" {
		content = append(content, tag("bf:ErrorCode", "dialect", "urn:tidings:problem").Text(string(f.origin)))
	}
	content = append(content, tag("bf:Description", "xml:lang", "en").Text(f.description))
	if f.cause != nil {
		content = append(content, tag("bf:FaultCause").With(f.cause.detail()))
	}
	return tag(f.name + "Fault").With(append(content, f.fields)...)
}

func (f *fault) body(v *version) markup {
	content, detail := tag("faultcode").Text(f.code.in11)+tag("faultstring").Text(f.description), "detail"
	if v == soap12 {
		content = tag("s:Code").With(tag("s:Value").Text(f.code.in12)) + tag("s:Reason").With(tag("s:Text", "xml:lang", "en").Text(f.description))
		detail = "s:Detail"
	}
	if f.name != "" {
		content += tag(detail).With(f.detail())
	}
	return tag("s:Fault").With(content)
}

func (q *request) fail(w http.ResponseWriter, f *fault) {
	if f.origin.Transient() && w.Header().Get("Retry-After") == "" {
		w.Header().Set("Retry-After", problem.RetrySeconds(f.retryAfter))
	}
	q.answer(w, f.status(q.version), f.action(), f.header, f.body(q.version))
}

// WriteFault refuses a request whose body has not been read.
func WriteFault(w http.ResponseWriter, r *http.Request, err error) {
	newRequest(r).fail(w, asFault(err, ""))
}
