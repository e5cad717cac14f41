package httpapi

import (
	"net/http"
	"strconv"
	"time"

	"github.com/tidings/tidings/internal/broker"
	"github.com/tidings/tidings/internal/limit"
	"github.com/tidings/tidings/internal/publication"
)

var (
	pullFields    = []string{"max", "wait", "lease", "ack"}
	failureFields = []string{"subscription", "seq", "error", "delay"}
)

func (a *api) pull(w http.ResponseWriter, r *http.Request) error {
	request := broker.PullRequest{Inbox: r.PathValue("name"), MayWait: func() error { return limit.Stay(r.Context()) }}
	err := a.readFields(w, r, pullFields, func(f field) (err error) {
		switch f.name {
		case "max":
			request.Max, err = f.count()
		case "wait":
			request.Wait, err = f.duration()
		case "lease":
			request.Lease, err = f.duration()
		case "ack":
			request.Ack, err = f.text()
		}
		return err
	})
	if err != nil {
		return err
	}
	pulled, err := a.broker.Pull(r.Context(), request)
	if err != nil {
		return err
	}
	defer pulled.Recycle()
	rest := strconv.AppendBool(append(make([]byte, 0, 128), `,"caught_up":`...), pulled.CaughtUp)
	rest = strconv.AppendInt(append(rest, `,"subscriptions":`...), int64(pulled.Subscriptions), 10)
	if pulled.Receipt != "" {
		rest = publication.AppendString(append(rest, `,"receipt":`...), pulled.Receipt)
	}
	replyPulled(w, r, pulled.List, rest)
	return nil
}

// A settlement is the body of an ack, a release or an extension.
type settlement struct {
	receipt   string
	failed    []broker.Failure
	lease     time.Duration
	uncharged bool
}

func (a *api) readSettlement(w http.ResponseWriter, r *http.Request, known ...string) (s settlement, err error) {
	err = a.readFields(w, r, known, func(f field) (err error) {
		switch f.name {
		case "receipt":
			s.receipt, err = f.text()
		case "lease":
			s.lease, err = f.duration()
		case "charge":
			if s.uncharged = string(f.raw) == "false"; !s.uncharged && !f.null() && string(f.raw) != "true" {
				err = f.mustBe("true or false")
			}
		case "failed":
			err = f.elements(s.addFailure)
		}
		return err
	})
	if err == nil && s.receipt == "" {
		err = invalid(`the request needs the "receipt" that a pull returned`)
	}
	return s, err
}

func (s *settlement) addFailure(item field) error {
	var failure broker.Failure
	err := item.members(failureFields, func(f field) (err error) {
		switch f.name {
		case "subscription":
			failure.Subscription, err = f.text()
		case "seq":
			failure.Seq, err = f.seq()
		case "error":
			failure.Error, err = f.text()
		case "delay":
			if failure.Delay, err = f.duration(); failure.Delay == 0 && !f.null() {
				failure.Delay = broker.AtOnce
			}
		}
		return err
	})
	if err == nil && (failure.Subscription == "" || failure.Seq == 0) {
		err = invalid(`%q needs a "subscription" and a "seq"`, item.path())
	}
	s.failed = append(s.failed, failure)
	return err
}

func (a *api) ack(w http.ResponseWriter, r *http.Request) error {
	s, err := a.readSettlement(w, r, "receipt", "failed")
	if err != nil {
		return err
	}
	return noContent(w, a.broker.Ack(r.Context(), r.PathValue("name"), s.receipt, s.failed))
}

func (a *api) release(w http.ResponseWriter, r *http.Request) error {
	s, err := a.readSettlement(w, r, "receipt", "charge")
	if err != nil {
		return err
	}
	if s.uncharged {
		return noContent(w, a.broker.ReleaseUncharged(r.Context(), r.PathValue("name"), s.receipt))
	}
	return noContent(w, a.broker.Release(r.Context(), r.PathValue("name"), s.receipt))
}

func (a *api) extend(w http.ResponseWriter, r *http.Request) error {
	s, err := a.readSettlement(w, r, "receipt", "lease")
	if err != nil {
		return err
	}
	return noContent(w, a.broker.Extend(r.Context(), r.PathValue("name"), s.receipt, s.lease))
}
