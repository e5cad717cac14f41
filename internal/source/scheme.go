package source

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"errors"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tidings/tidings/internal/problem"
)

// tolerance is how far a signed timestamp may be from now, as in the providers' own libraries.
const tolerance = 5 * time.Minute

// A scheme is one way to sign a webhook. All use HMAC-SHA256, over a prefix and then the body.
type scheme struct {
	name string
	key  func(secret string) ([]byte, error)
	read func(http.Header) claim
	// id names a delivery by what is signed, and leaves out what a retry changes.
	id func(c claim, body []byte) string
	// timed holds if the scheme signs a timestamp.
	timed bool
	// formField is where a form holds the JSON that would otherwise be the body.
	formField string
}

// A claim is what a delivery's headers say about it.
type claim struct {
	prefix, id, timestamp string
	signatures            [][]byte
}

var schemes = []*scheme{
	{name: "github", key: plainKey, read: readGitHub, id: bodyID, formField: "payload"},
	{name: "stripe", key: plainKey, read: readStripe, id: stripeID, timed: true},
	{name: "standard-webhooks", key: standardKey, read: readStandard, id: standardID, timed: true},
}

func findScheme(name, secret string) (*scheme, []byte, error) {
	i := slices.IndexFunc(schemes, func(s *scheme) bool { return s.name == name })
	switch {
	case i < 0:
		return nil, nil, invalid(`"verify.scheme" must be github, stripe or standard-webhooks`)
	case secret == "" || len(secret) > maxSecretBytes:
		return nil, nil, invalid(`"verify.secret" must be the secret that the sender signs with, of 1 to %d bytes`, maxSecretBytes)
	}
	key, err := schemes[i].key(secret)
	return schemes[i], key, err
}

func plainKey(secret string) ([]byte, error) { return []byte(secret), nil }

func standardKey(secret string) ([]byte, error) {
	key, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(strings.TrimPrefix(secret, "whsec_"), "="))
	if err != nil || len(key) == 0 {
		return nil, invalid("a secret for standard-webhooks is whsec_ and then base64; public keys are not supported")
	}
	return key, nil
}

// add keeps a signature that could be decoded.
func (c *claim) add(signature []byte, err error) {
	if err == nil && len(signature) == sha256.Size {
		c.signatures = append(c.signatures, signature)
	}
}

// readGitHub reads "sha256=HEX". Neither X-GitHub-Delivery nor a time is signed.
func readGitHub(header http.Header) (c claim) {
	if signature, found := strings.CutPrefix(header.Get("X-Hub-Signature-256"), "sha256="); found {
		c.add(hex.DecodeString(signature))
	}
	return c
}

// readStripe reads "t=SECONDS,v1=HEX,v1=HEX". Other versions are passed over, against a downgrade.
func readStripe(header http.Header) (c claim) {
	for part := range strings.SplitSeq(header.Get("Stripe-Signature"), ",") {
		switch name, value, _ := strings.Cut(strings.TrimSpace(part), "="); name {
		case "t":
			c.timestamp = value
		case "v1":
			c.add(hex.DecodeString(value))
		}
	}
	c.prefix = c.timestamp + "."
	return c
}

// An id that holds a timestamp could be another delivery's id, timestamp and
// start of body, with the rest of that body passed off as a new one.
var ambiguousID = regexp.MustCompile(`\.\+?\d{10,}(\.|$)`)

const maxIDBytes = 1024

// readStandard reads "v1,BASE64 v1,BASE64".
func readStandard(header http.Header) (c claim) {
	c.id, c.timestamp = header.Get("Webhook-Id"), header.Get("Webhook-Timestamp")
	if c.id == "" || len(c.id) > maxIDBytes || ambiguousID.MatchString(c.id) {
		return claim{}
	}
	for part := range strings.FieldsSeq(header.Get("Webhook-Signature")) {
		if signature, found := strings.CutPrefix(part, "v1,"); found {
			c.add(base64.StdEncoding.DecodeString(signature))
		}
	}
	c.prefix = c.id + "." + c.timestamp + "."
	return c
}

func bodyID(_ claim, body []byte) string {
	sum := sha256.Sum256(body)
	return "body " + string(sum[:])
}

// stripeID goes by the event's id, as a retry may differ in fields such as pending_webhooks.
func stripeID(c claim, body []byte) string {
	var event map[string]json.RawMessage
	var id string
	if json.Unmarshal(body, &event) != nil || json.Unmarshal(event["id"], &id) != nil || id == "" {
		return bodyID(c, body)
	}
	return "event " + id
}

func standardID(c claim, _ []byte) string { return "message " + c.id }

// errUnproven is never shown as it is: what a caller may learn depends on who it is.
var errUnproven = errors.New("no signature fits")

// verify returns the id of a delivery that the key has signed.
func (s *scheme) verify(key []byte, header http.Header, body []byte, now time.Time) (id string, err error) {
	c := s.read(header)
	// The body is hashed even with no signature, so that the time taken does not give the scheme away.
	mac := hmac.New(sha256.New, key)
	mac.Write([]byte(c.prefix))
	mac.Write(body)
	want := mac.Sum(nil)
	if !slices.ContainsFunc(c.signatures, func(signature []byte) bool { return hmac.Equal(signature, want) }) {
		return "", errUnproven
	}
	if s.timed {
		seconds, err := strconv.ParseInt(c.timestamp, 10, 64)
		if err != nil || seconds < now.Add(-tolerance).Unix() || seconds > now.Add(tolerance).Unix() {
			return "", problem.New(problem.Unauthorized,
				"the signature is right, but its timestamp is not within %.0f minutes of the broker's clock, which reads %d", tolerance.Minutes(), now.Unix())
		}
	}
	return s.id(c, body), nil
}
