package webhook

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/tidings/tidings/internal/broker"
	"github.com/tidings/tidings/internal/subscription"
)

func (s *Sender) newRequest(d *broker.Delivery) (*http.Request, error) {
	body, header, err := s.bodyOf(d)
	if err != nil {
		return nil, err
	}
	request, err := http.NewRequest(http.MethodPost, d.Webhook.URL, bytes.NewReader(body))
	if err != nil {
		return nil, errors.New("the url cannot be read")
	}
	if header != nil {
		request.Header = header
	}
	request.Header.Set("User-Agent", "Tidings")
	if user := request.URL.User; user != nil {
		password, _ := user.Password()
		request.SetBasicAuth(user.Username(), password)
	}
	if d.Webhook.Headers != "" {
		for name, value := range d.Webhook.Headers.Map() {
			request.Header.Set(name, value)
		}
	}
	return request, sign(request.Header, d, body)
}

func (s *Sender) bodyOf(d *broker.Delivery) (body []byte, header http.Header, err error) {
	if d.Webhook.Template != "" {
		body, err = fillTemplate(d)
		return body, jsonHeader(), err
	}
	format := s.formats[cmp.Or(d.Webhook.Format, subscription.FormatJSON)]
	if format == nil {
		return nil, nil, fmt.Errorf("this broker does not know the format %.40q", d.Webhook.Format)
	}
	body, header = format(d)
	return body, header, nil
}

// A header is set far more quickly by its canonical name.
var (
	idHeader        = http.CanonicalHeaderKey(standardwebhooks.HeaderWebhookID)
	timestampHeader = http.CanonicalHeaderKey(standardwebhooks.HeaderWebhookTimestamp)
	signatureHeader = http.CanonicalHeaderKey(standardwebhooks.HeaderWebhookSignature)
)

func sign(header http.Header, d *broker.Delivery, body []byte) error {
	id, now := messageID(d.Notifications...), time.Now()
	header.Set(idHeader, id)
	header.Set(timestampHeader, strconv.FormatInt(now.Unix(), 10))
	if d.Webhook.Secret == "" {
		return nil
	}
	secrets := []string{d.Webhook.Secret}
	if now.UnixNano() < d.Webhook.OldSecretUntil {
		secrets = append(secrets, d.Webhook.OldSecret)
	}
	signatures := make([]string, len(secrets))
	for i, secret := range secrets {
		signer, err := standardwebhooks.NewWebhook(secret)
		if err != nil {
			return errors.New("the secret cannot be read")
		}
		if signatures[i], err = signer.Sign(id, now, body); err != nil {
			return err
		}
	}
	header.Set(signatureHeader, strings.Join(signatures, " "))
	return nil
}
