package source

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/tidings/tidings/internal/access"
	"github.com/tidings/tidings/internal/broker"
	"github.com/tidings/tidings/internal/limit"
	"github.com/tidings/tidings/internal/problem"
	"github.com/tidings/tidings/internal/publication"
)

// MaxBodyBytes bounds a delivery, which is held before its sender is known.
const MaxBodyBytes = 2 * publication.MaxBytes

// A Delivery is one request to a source.
type Delivery struct {
	Source string
	Header http.Header
	// Body is the bytes as they came, which is what is signed.
	Body []byte
	// Read gives add the "body" of each publication, as valid JSON. It is called
	// only once the sender is known. A form whose one field is formField stands for the JSON in that.
	Read func(formField string, add func(body []byte) error) error
}

// Receive stores a delivery, all or nothing. A caller who may not publish gets
// one refusal for a wrong signature, a source that wants a token, and no source.
// A nil Registry has no sources.
func (r *Registry) Receive(ctx context.Context, d Delivery) error {
	if r == nil {
		return refuse(ctx, nil, d.Source)
	}
	s, err := r.lookup(d.Source)
	for err == nil {
		refusal := r.receive(ctx, s, d)
		if !errors.Is(refusal, errUnproven) && !problem.Is(refusal, problem.VersionMismatch) {
			return refusal
		}
		// The source may just have been made or changed through another node.
		if err := r.cache.Sync(ctx); err != nil {
			return err
		}
		tried := s
		if s, err = r.lookup(d.Source); err == nil && s == tried {
			return refuse(ctx, s, d.Source)
		}
	}
	return err
}

// lookup returns nil if there is no such source.
func (r *Registry) lookup(name string) (*source, error) {
	s, _, err := r.cache.Get(name)
	return s, err
}

func refuse(ctx context.Context, s *source, name string) error {
	_, err := access.Require(ctx, access.Publish)
	switch {
	case err != nil:
		return problem.New(problem.From(err).Code,
			`the delivery has neither a signature that a source of this name accepts, nor a token with the scope "publish"`)
	case s == nil:
		return notFound(name)
	}
	return problem.New(problem.Unauthorized, "the source %q takes only deliveries that are signed with its secret, by the scheme %s", name, s.Scheme)
}

// Consent answers a sender who asks whether it may deliver to a name. One who
// may not publish is always told yes, and so learns nothing.
func (r *Registry) Consent(ctx context.Context, name string) error {
	if _, refusal := access.Require(ctx, access.Publish); refusal == nil {
		if err := r.cache.Sync(ctx); err != nil {
			return err
		}
		if _, found, _ := r.cache.Get(name); !found {
			return notFound(name)
		}
	}
	return nil
}

func (r *Registry) receive(ctx context.Context, s *source, d Delivery) error {
	if s != nil && s.scheme != nil {
		return r.receiveSigned(ctx, s, d)
	}
	if _, err := access.Require(ctx, access.Publish); err != nil || s == nil {
		_, _ = schemes[0].verify([]byte("decoy"), nil, d.Body, time.Time{}) // to take as long as a wrong signature
		return errUnproven
	}
	id, err := broker.ParseRequestID(d.Header.Get)
	if err != nil {
		return err
	}
	if id.Key != "" {
		id.Key = s.name + " " + id.Key // or a sender that gives one event to two sources would be refused
	}
	batch, err := s.wrap(ctx, d, "")
	if err == nil && batch.Len() > 0 {
		_, err = r.broker.Publish(ctx, batch, id)
	}
	return err
}

func (r *Registry) receiveSigned(ctx context.Context, s *source, d Delivery) error {
	id, err := s.scheme.verify(s.key, d.Header, d.Body, time.Now())
	if err != nil {
		return err
	}
	// A token that came too gains nothing, and its filter still holds.
	var filter *access.Filter
	if caller, err := access.Require(ctx, access.Known); err == nil {
		filter = caller.Filter()
	}
	batch, err := s.wrap(ctx, d, s.scheme.formField)
	if err != nil || batch.Len() == 0 {
		return err
	}
	ctx = access.As(ctx, access.NewPrincipal(broker.Sources.Prefix+s.name, access.Publish, filter))
	return r.broker.PublishSigned(ctx, batch, broker.Signed{Source: s.name, Settings: s.stored, ID: id})
}

// wrap makes the publications of a delivery.
func (s *source) wrap(ctx context.Context, d Delivery, formField string) (*broker.Batch, error) {
	var (
		batch          broker.Batch
		data           []byte
		size, reserved int
	)
	text := s.opening(d.Header)
	opening := len(text)
	return &batch, d.Read(formField, func(body []byte) (err error) {
		text = append(append(append(text[:opening], body...), s.added...), '}')
		if data, err = publication.AppendJSON(data[:0], text); err != nil {
			return err
		}
		if !s.bound.MayPublish(data) {
			return problem.New(problem.Forbidden, "the publication is outside the filter that bounds this source; nothing was stored")
		}
		// Each event of a batch repeats the headers, so a small body can become a large batch.
		if size += len(data); size > reserved {
			reserved = size + size/4
			if err := limit.Reserve(ctx, int64(reserved)); err != nil {
				return err
			}
		}
		return batch.Add(data)
	})
}
