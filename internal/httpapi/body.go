package httpapi

import (
	"bytes"
	"context"
	"errors"
	"io"
	"mime"
	"net/http"
	"strings"
	"sync"

	"github.com/klauspost/compress/gzip"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/tidings/tidings/internal/broker"
	"github.com/tidings/tidings/internal/limit"
	"github.com/tidings/tidings/internal/problem"
)

const (
	typeJSON      = "application/json"
	typeJSONLines = "application/x-ndjson"
	typeBinary    = "application/octet-stream"
	// typeForm is what curl sends unless it is told otherwise.
	typeForm = "application/x-www-form-urlencoded"

	// Small requests would keep a larger buffer alive for ever.
	mostPooled = 8 << 20
)

var errBodyTooLarge = problem.New(problem.TooLarge,
	"the body is larger than the limit of %d MiB; send it in several requests", broker.MaxRequestBytes>>20)

var buffers = sync.Pool{New: func() any { return new(bytes.Buffer) }}

func newBuffer() *bytes.Buffer { return buffers.Get().(*bytes.Buffer) }

func recycle(b *bytes.Buffer) {
	if b.Cap() <= mostPooled {
		b.Reset()
		buffers.Put(b)
	}
}

// A mediaType is a Content-Type, in lower case.
type mediaType struct{ name, charset string }

func contentType(r *http.Request) mediaType { return parseMediaType(r.Header.Get("Content-Type")) }

func parseMediaType(header string) mediaType {
	name, _, hasParameters := strings.Cut(header, ";")
	t := mediaType{name: strings.ToLower(strings.TrimSpace(name))}
	if hasParameters {
		_, parameters, _ := mime.ParseMediaType(header) // only the charset matters
		t.charset = strings.ToLower(parameters["charset"])
	}
	return t
}

func (t mediaType) isJSON() bool {
	return t.name == typeJSON || t.name == "text/json" || strings.HasSuffix(t.name, "+json")
}

func (t mediaType) isJSONLines() bool {
	switch t.name {
	case typeJSONLines, "application/ndjson", "application/jsonl", "application/x-jsonl",
		"application/jsonlines", "application/x-jsonlines":
		return true
	}
	return false
}

// toUTF8 converts text from the declared charset.
func (t mediaType) toUTF8(text []byte) ([]byte, error) {
	switch t.charset {
	case "", "utf-8", "utf8", "us-ascii":
		return text, nil
	}
	encoding, err := htmlindex.Get(t.charset)
	if err != nil {
		return nil, problem.New(problem.UnsupportedMediaType, "the charset %.40q is not known; send UTF-8", t.charset)
	}
	if text, _, err = transform.Bytes(unicode.BOMOverride(encoding.NewDecoder()), text); err != nil {
		return nil, invalid("the body is not in the charset %s: %w", t.charset, err)
	}
	return text, nil
}

// readText is readBody, for a body that must be text.
func (a *api) readText(w http.ResponseWriter, r *http.Request, into *bytes.Buffer) ([]byte, error) {
	if err := a.readBody(w, r, into); err != nil {
		return nil, err
	}
	return contentType(r).toUTF8(into.Bytes())
}

// readBody reads the whole body, and undoes its compression.
func (a *api) readBody(w http.ResponseWriter, r *http.Request, into *bytes.Buffer) error {
	if r.ContentLength == 0 {
		return nil
	}
	if r.ContentLength > broker.MaxRequestBytes {
		return errBodyTooLarge
	}
	into.Grow(int(max(r.ContentLength, 0)) + bytes.MinRead)
	if err := readAll(into, r.Body); err != nil {
		return err
	}
	return decompress(w, r, into)
}

// decompress undoes the request's Content-Encoding, in place.
func decompress(w http.ResponseWriter, r *http.Request, body *bytes.Buffer) error {
	switch coding := strings.ToLower(r.Header.Get("Content-Encoding")); coding {
	case "", "identity":
		return nil
	case "gzip", "x-gzip":
		return gunzip(r.Context(), body)
	default:
		w.Header().Set("Accept-Encoding", "gzip")
		return problem.New(problem.UnsupportedMediaType, "the Content-Encoding %.40q is not supported; use gzip or none", coding)
	}
}

func gunzip(ctx context.Context, body *bytes.Buffer) error {
	plain, err := gzip.NewReader(bytes.NewReader(bytes.Clone(body.Bytes())))
	if err != nil {
		return invalid("the body is not gzip: %w", err)
	}
	body.Reset()
	return readAll(body, &expansion{plain: plain, ctx: ctx})
}

// An expansion counts what a compressed body turns into as bytes in flight.
type expansion struct {
	plain io.Reader
	ctx   context.Context
	size  int64
}

func (e *expansion) Read(p []byte) (int, error) {
	if err := limit.Reserve(e.ctx, e.size); err != nil {
		return 0, err
	}
	n, err := e.plain.Read(p)
	e.size += int64(n)
	return n, err
}

func readAll(into *bytes.Buffer, body io.Reader) error {
	size, err := into.ReadFrom(io.LimitReader(body, broker.MaxRequestBytes+1))
	if refusal, ok := errors.AsType[*problem.Error](err); ok {
		return refusal
	}
	if err != nil {
		return invalid("the body could not be read: %w", err)
	}
	if size > broker.MaxRequestBytes {
		return errBodyTooLarge
	}
	return nil
}
