package wsn

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"mime"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/tidings/tidings/internal/broker"
	"github.com/tidings/tidings/internal/limit"
	"github.com/tidings/tidings/internal/problem"
	"github.com/tidings/tidings/internal/wsn/xmltree"
)

// A version holds what differs between SOAP 1.1 and 1.2.
type version struct {
	number, space, mediaType string
	// role is the attribute that aims a header, and ownRoles its values that mean us.
	role     string
	ownRoles []string
}

var (
	soap11 = &version{
		"1.1", "http://schemas.xmlsoap.org/soap/envelope/", "text/xml",
		"actor", []string{"", "http://schemas.xmlsoap.org/soap/actor/next"},
	}
	soap12 = &version{
		"1.2", "http://www.w3.org/2003/05/soap-envelope", "application/soap+xml",
		"role", []string{"", "http://www.w3.org/2003/05/soap-envelope/role/next", "http://www.w3.org/2003/05/soap-envelope/role/ultimateReceiver"},
	}
	versions = []*version{soap12, soap11}
)

func (v *version) contentType() string { return v.mediaType + "; charset=utf-8" }

func (v *version) envelope(headers []markup, body markup) []byte {
	content := tag("s:Header").With(headers...) + tag("s:Body").With(body)
	declared := []string{"xmlns:s", v.space}
	for _, p := range prefixes {
		if strings.Contains(string(content), p.Prefix+":") {
			declared = append(declared, "xmlns:"+p.Prefix, p.Space)
		}
	}
	return []byte(`<?xml version="1.0" encoding="UTF-8"?>` + "\n" + tag("s:Envelope", declared...).With(content) + "\n")
}

// A request is filled in as far as it could be read, so that a fault can answer it.
type request struct {
	*http.Request
	version           *version
	charset           string
	action, messageID string
	// body is the element in the SOAP Body.
	body *xmltree.Node
	// base is the URL that /wsn follows.
	base string
	// name is that of the subscription, pull point or registration addressed.
	name   string
	target target
}

func newRequest(r *http.Request) *request {
	header := r.Header.Get("Content-Type")
	_, parameters, _ := mime.ParseMediaType(header) // the envelope says all that matters
	q := &request{
		Request: r, version: soap11, charset: parameters["charset"],
		action: cmp.Or(parameters["action"], strings.Trim(r.Header.Get("SOAPAction"), `"`)),
	}
	if strings.HasPrefix(strings.ToLower(header), soap12.mediaType) {
		q.version = soap12
	}
	return q
}

// A node can be four bytes of a request, and takes some 200 in the tree. It counts as this much more in flight.
const nodeInFlightBytes = 64

var errTooLarge = problem.New(problem.TooLarge,
	"the request is larger than the limit of %d MiB; send its messages in several", broker.MaxRequestBytes>>20)

func (q *request) read() error {
	if coding := q.Header.Get("Content-Encoding"); coding != "" && !strings.EqualFold(coding, "identity") {
		return problem.New(problem.UnsupportedMediaType, "send the request without the Content-Encoding %.40q", coding)
	}
	// A client that is cut off while it sends may never read why.
	if q.ContentLength > broker.MaxRequestBytes && q.Header.Get("Expect") != "" {
		return errTooLarge
	}
	var data bytes.Buffer
	_, err := data.ReadFrom(io.LimitReader(q.Body, broker.MaxRequestBytes+1))
	switch _, known := errors.AsType[*problem.Error](err); {
	case known:
		return err
	case err != nil:
		return refuse("", "the request broke off: %v", err)
	case data.Len() > broker.MaxRequestBytes:
		_, _ = io.CopyN(io.Discard, q.Body, 4*broker.MaxRequestBytes)
		return errTooLarge
	}
	text, err := xmltree.Decode(data.Bytes(), q.charset)
	if err != nil {
		return refuse("", "%v", err)
	}
	if err := limit.Reserve(q.Context(), int64(len(text)+nodeInFlightBytes*xmltree.MostNodes(text))); err != nil {
		return err
	}
	root, err := xmltree.Parse(text)
	if err != nil {
		return refuse("", "the request is not acceptable XML: %v", err)
	}
	return q.open(root)
}

func (q *request) open(envelope *xmltree.Node) error {
	known := slices.IndexFunc(versions, func(v *version) bool { return envelope.Is(v.space, "Envelope") })
	if known < 0 {
		f := refuse("", "the root element is %.200s; send an Envelope in %s or %s", envelope.Name, soap12.space, soap11.space)
		f.code = codeVersionMismatch
		return f
	}
	q.version = versions[known]
	parts, err := fields(envelope, "Header", "Body")
	if err != nil {
		return refuse("", "%v", err)
	}
	if err := q.readHeaders(parts["Header"]); err != nil {
		return err
	}
	if q.body = parts["Body"].Only(); q.body == nil {
		return refuse("", "the Envelope needs a Body with exactly one element, such as wsnt:Subscribe or wsnt:Notify")
	}
	return nil
}

// readHeaders ignores ReplyTo and FaultTo: every answer goes back on the connection.
func (q *request) readHeaders(header *xmltree.Node) error {
	q.messageID = header.Child(spaceAddressing, "MessageID").Text()
	q.action = cmp.Or(header.Child(spaceAddressing, "Action").Text(), q.action)
	v := q.version
	for block := range header.Elements() {
		mandatory := xmltree.IsTrue(block.Attr(v.space, "mustUnderstand")) && slices.Contains(v.ownRoles, block.Attr(v.space, v.role))
		if !mandatory || block.Space == spaceAddressing {
			continue
		}
		f := refuse("", "the header %.200s is marked mustUnderstand, and only WS-Addressing 1.0 is understood here; "+
			"send a token in the HTTP Authorization header", block.Name)
		if f.code = codeMustUnderstand; v == soap12 {
			text, declaration := qname(block.Name)
			f.header = tag("s:NotUnderstood", append(declaration, "qname", text)...).With()
		}
		return f
	}
	return nil
}

func (q *request) answer(w http.ResponseWriter, status int, action string, header, body markup) {
	headers := []markup{tag("wsa:Action").Text(action), header}
	if q.messageID != "" {
		headers = append(headers, tag("wsa:RelatesTo").Text(q.messageID))
	}
	write(w, status, q.version.contentType(), q.version.envelope(headers, body))
}

func write(w http.ResponseWriter, status int, contentType string, document []byte) {
	w.Header().Set("Content-Type", contentType)
	w.Header().Set("Content-Length", strconv.Itoa(len(document)))
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.WriteHeader(status)
	_, _ = w.Write(document) // a client that has gone cannot be told
}
