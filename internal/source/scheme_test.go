package source

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"errors"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/tidings/tidings/internal/publication"
)

const (
	standardSecret = "whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw"
	standardBody   = `{"test": 2432232314}`
	standardProof  = "v1,g0hM9SsE+OTPJTGt/tmIKtSyZlE3uFJELVlNIOLJ1OE="
	gitHubProof    = "sha256=757107ea0eb2509fc211221cce984b8a37570b6d7586c22c46f4379c8b043e17"
)

var signedAt = time.Unix(1614265330, 0)

func sign(key []byte, text string) []byte {
	mac := hmac.New(sha256.New, key)
	mac.Write([]byte(text))
	return mac.Sum(nil)
}

func check(t *testing.T, name, secret, body string, now time.Time, headers ...string) (string, error) {
	t.Helper()
	s, key, err := findScheme(name, secret)
	if err != nil {
		t.Fatal(err)
	}
	header := http.Header{}
	for i := 0; i < len(headers); i += 2 {
		header.Set(headers[i], headers[i+1])
	}
	return s.verify(key, header, []byte(body), now)
}

// The first two are the examples of GitHub's manual and of the Standard Webhooks libraries.
func TestEverySignedPartCounts(t *testing.T) {
	stripeProof := hex.EncodeToString(sign([]byte("whsec_a"), `1614265330.{"id":"evt_1"}`))
	for _, c := range []struct {
		scheme, secret, body string
		headers              []string
	}{
		{"github", "It's a Secret to Everybody", "Hello, World!", []string{"X-Hub-Signature-256", gitHubProof}},
		{"standard-webhooks", standardSecret, standardBody, []string{
			"webhook-id", "msg_p5jXN8AQM9LWM0D4loKWxJek", "webhook-timestamp", "1614265330", "webhook-signature", "v1a,AAAA v1,? " + standardProof,
		}},
		{"stripe", "whsec_a", `{"id":"evt_1"}`, []string{"Stripe-Signature", "t=1614265330,v0=00,v1=" + strings.Repeat("0", 64) + ",v1=" + stripeProof}},
	} {
		for skew, fresh := range map[time.Duration]bool{0: true, tolerance: true, -tolerance: true, tolerance + time.Second: false, -tolerance - time.Second: false} {
			if _, err := check(t, c.scheme, c.secret, c.body, signedAt.Add(skew), c.headers...); (err == nil) != (fresh || c.scheme == "github") {
				t.Errorf("%s after %s: %v", c.scheme, skew, err)
			}
		}
		refused := func(what, secret, body string, headers []string) {
			if _, err := check(t, c.scheme, secret, body, signedAt, headers...); !errors.Is(err, errUnproven) {
				t.Errorf("%s with %s: %v", c.scheme, what, err)
			}
		}
		refused("another body", c.secret, c.body+" ", c.headers)
		refused("another secret", c.secret+"BBBB", c.body, c.headers)
		for i := 1; i < len(c.headers); i += 2 {
			value := c.headers[i]
			for _, other := range []string{"", value[:len(value)-1], strings.NewReplacer("v1", "v0", "sha256", "sha1").Replace(value), strings.Replace(value, "5330", "5331", 1)} {
				if c.headers[i] = other; other != value {
					refused(c.headers[i-1]+": "+other, c.secret, c.body, c.headers)
				}
			}
			c.headers[i] = value
		}
	}
}

func TestASignedBodyCannotBeSplitIntoAnotherDelivery(t *testing.T) {
	key, _ := standardKey(standardSecret)
	proof := "v1," + base64.StdEncoding.EncodeToString(sign(key, "a.1.1614265330.note=x.1614265331.role=admin"))
	if _, err := check(t, "standard-webhooks", standardSecret, "note=x.1614265331.role=admin", signedAt,
		"webhook-id", "a.1", "webhook-timestamp", "1614265330", "webhook-signature", proof); err != nil {
		t.Error(err)
	}
	if _, err := check(t, "standard-webhooks", standardSecret, "role=admin", signedAt,
		"webhook-id", "a.1.1614265330.note=x", "webhook-timestamp", "1614265331", "webhook-signature", proof); err == nil {
		t.Error("the end of the body was accepted")
	}
}

func FuzzSignatures(f *testing.F) {
	f.Add(gitHubProof, "", "", "Hello, World!")
	f.Add(standardProof, "msg_1", "1614265330", standardBody)
	f.Add("t=1,v1=00,v1=", "", "", `{"id":1}`)
	f.Fuzz(func(t *testing.T, signature, id, timestamp, body string) {
		for _, s := range schemes {
			if _, err := check(t, s.name, "whsec_bm9ib2R5IGhhcyB0aGlz", body, signedAt, "X-Hub-Signature-256", signature, "Stripe-Signature", signature,
				"webhook-signature", signature, "webhook-id", id, "webhook-timestamp", timestamp); !errors.Is(err, errUnproven) {
				t.Errorf("%s: %v", s.name, err)
			}
			if s.id(claim{id: id}, []byte(body)) == "" {
				t.Errorf("%s gave no id", s.name)
			}
		}
	})
}

func FuzzSettings(f *testing.F) {
	f.Add("X-Event", "caf\xe9 \"", `{"tenant": "t1"}`)
	f.Add("a", "", `{"bod\u0079":1}`)
	f.Add("a", "", `[{}]`)
	f.Fuzz(func(t *testing.T, name, value, set string) {
		s, err := compile("s", Settings{Headers: []string{name}, Set: set})
		if err != nil {
			return
		}
		text := string(s.opening(http.Header{http.CanonicalHeaderKey(name): {value}})) + "7" + string(s.added) + "}"
		data, err := publication.AppendJSON(nil, []byte(text))
		if errors.Is(err, publication.ErrTooLarge) {
			return
		}
		if err != nil || !json.Valid(data) || string(publication.Field(data, "body")) != "7" || string(publication.Field(data, "source")) != `"s"` {
			t.Errorf("%s: %v", text, err)
		}
	})
}
