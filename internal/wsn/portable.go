package wsn

import (
	"bytes"
	"strings"

	"github.com/tidings/tidings/internal/origin"
	"github.com/tidings/tidings/internal/publication"
	"github.com/tidings/tidings/internal/wsn/payload"
	"github.com/tidings/tidings/internal/wsn/topic"
	"github.com/tidings/tidings/internal/wsn/xmltree"
)

// Portable returns the XML that may cross a link beside a publication's JSON, or no origin.
//
// Deliveries quote that XML as it is, and filters judge only the JSON. So it crosses only if
// a Notify could have stored it beside this very JSON. One that was sent to a pull point stays here.
func Portable(o origin.Origin, data []byte) origin.Origin {
	parts := strings.SplitN(string(o.Body), "\x00", originPartCount)
	if o.Kind != origin.SOAP || len(parts) != originPartCount || !originParts(parts).standFor(data) {
		return origin.Origin{}
	}
	if prefix := parts[originPrefix]; !xmltree.IsName(prefix) || strings.HasPrefix(prefix, "xml") {
		parts[originPrefix] = "" // deliveries then choose their own
	}
	return originParts(parts).encode()
}

func (p originParts) standFor(data []byte) bool {
	t, root := topic.FromString(p[originTopic]), loneElement(p[originPayload])
	if p[originRecipient] != "" || root == nil || t.String() != p[originTopic] {
		return false
	}
	if p[originProducer] != "" {
		if producer := loneElement(p[originProducer]); producer == nil || producer.Local != "ProducerReference" {
			return false
		}
	}
	derived, err := publication.AppendJSON(nil, payload.ToJSON(root, t))
	return err == nil && bytes.Equal(derived, data)
}

// loneElement returns nil unless text is one element, with nothing around it.
func loneElement(text string) *xmltree.Node {
	if root, err := xmltree.Parse(text); err == nil && string(root.Detach()) == text {
		return root
	}
	return nil
}
