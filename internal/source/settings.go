// Package source lets other services' webhooks in as publications. It keeps the
// sources, decides who may deliver to one, and wraps what they send.
package source

import (
	"encoding/json"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/tidings/tidings/internal/access"
	"github.com/tidings/tidings/internal/broker"
	"github.com/tidings/tidings/internal/problem"
	"github.com/tidings/tidings/internal/publication"
)

const (
	maxHeaders     = 32
	maxSecretBytes = 1024
)

// Settings describe a source. They are stored as JSON, so the tags cannot change.
type Settings struct {
	// Scheme is "" if deliveries carry a token instead of a signature.
	Scheme string `json:"scheme,omitempty"`
	// Secret is never returned. Left out of a Put, it stays while the Scheme does.
	Secret string `json:"secret,omitempty"`
	// Headers names those to copy into each publication.
	Headers []string `json:"headers,omitempty"`
	// Set is a JSON object whose members are added to each publication, or "".
	Set string `json:"set,omitempty"`
	// Bound is the filter of the admin who made the source. Put cannot change it.
	Bound string `json:"bound,omitempty"`
}

// A source is settings that have been checked, and made ready for use.
type source struct {
	Settings
	name, stored string
	// scheme is nil if there is none.
	scheme *scheme
	key    []byte
	bound  *access.Filter
	// added is the members of Set, each after a comma.
	added []byte
}

func invalid(format string, args ...any) error {
	return problem.New(problem.InvalidRequest, format, args...)
}

func parse(name string, r broker.Resource) (*source, error) {
	var settings Settings
	if err := json.Unmarshal([]byte(r.Value), &settings); err != nil {
		return nil, fmt.Errorf("read the source %q: %w", name, err)
	}
	s, err := compile(name, settings)
	s.stored = r.Value
	return s, err
}

// compile checks settings. No error repeats the secret.
func compile(name string, settings Settings) (s *source, err error) {
	s = &source{Settings: settings, name: name}
	if s.Scheme != "" {
		if s.scheme, s.key, err = findScheme(s.Scheme, s.Secret); err != nil {
			return s, err
		}
	}
	if s.Bound != "" {
		if s.bound, err = access.ParseFilter(s.Bound); err != nil {
			return s, err
		}
	}
	if s.added, err = membersOf(s.Set); err != nil {
		return s, err
	}
	return s, checkHeaders(s.Headers)
}

var (
	headerName = regexp.MustCompile("^[A-Za-z0-9!#$%&'*+.^_`|~-]{1,128}$")
	// With a signature, whoever reads the publication could deliver it again.
	credentials = []string{
		"authorization", "proxy-authorization", "cookie", "x-hub-signature", "x-hub-signature-256", "stripe-signature", "webhook-signature",
	}
)

func checkHeaders(names []string) error {
	if len(names) > maxHeaders {
		return invalid("a source copies at most %d headers", maxHeaders)
	}
	for i, name := range names {
		switch {
		case !headerName.MatchString(name):
			return invalid(`"headers[%d]" must be the name of a header, such as X-GitHub-Event, with no value`, i)
		case slices.Contains(credentials, strings.ToLower(name)):
			return invalid("the header %s is a credential, and is never copied into a publication", name)
		case slices.ContainsFunc(names[:i], func(earlier string) bool { return strings.EqualFold(earlier, name) }):
			return invalid("the header %s is listed twice", name)
		}
	}
	return nil
}

func membersOf(set string) ([]byte, error) {
	if set == "" {
		return nil, nil
	}
	object, err := publication.AppendJSON(nil, []byte(set))
	if err != nil {
		return nil, invalid(`"set" must be a JSON object that could be published: %w`, err)
	}
	for _, name := range []string{"source", "headers", "body"} {
		if publication.Field(object, name) != nil {
			return nil, invalid(`"set" cannot have %q, which each of a source's publications has already`, name)
		}
	}
	if len(object) == len("{}") {
		return nil, nil
	}
	object[0] = ','
	return object[:len(object)-1], nil
}

// opening returns a delivery's publications up to the value of "body".
func (s *source) opening(header http.Header) []byte {
	text := append(publication.AppendString([]byte(`{"source":`), s.name), `,"headers":{`...)
	for _, name := range s.Headers {
		if values := header.Values(name); len(values) > 0 {
			if text[len(text)-1] != '{' {
				text = append(text, ',')
			}
			text = append(publication.AppendString(text, strings.ToLower(name)), ':')
			text = publication.AppendString(text, HeaderText(strings.Join(values, ", ")))
		}
	}
	return append(text, `},"body":`...)
}

// HeaderText returns a header's value as UTF-8. Any other is taken for Latin-1, which Node.js sends.
func HeaderText(value string) string {
	if utf8.ValidString(value) {
		return value
	}
	text := make([]byte, 0, 2*len(value))
	for _, b := range []byte(value) {
		text = utf8.AppendRune(text, rune(b))
	}
	return string(text)
}
