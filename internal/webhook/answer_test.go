package webhook

import (
	"net"
	"net/netip"
	"strings"
	"testing"

	"github.com/tidings/tidings/internal/attempt"
	"github.com/tidings/tidings/internal/subscription"
)

func TestSecretsAreMaskedInAnswers(t *testing.T) {
	hook := &subscription.Webhook{
		URL: "http://ann:p%40ss@a.test/", Secret: "whsec_bmV3+/==", OldSecret: "whsec_b2xk",
		Headers: subscription.NewHeaders(map[string]string{"Authorization": "Bearer sk-123456", "X-Key": `<a"b>`, "X-Empty": ""}),
	}
	almost := strings.Repeat("x", attempt.MaxAnswerBytes-4)
	for answer, want := range map[string]string{
		"ok é":                                   "ok é",
		"bad key Bearer sk-123456, or sk-123456": "bad key ***, or ***",
		`<a"b> <a\"b> \u003ca\"b\u003e &lt;a&#34;b&gt; %3Ca%22b%3E`: "*** *** *** *** ***",
		`whsec_bmV3+/== bmV3+\/== whsec_b2xk`:                       "*** *** ***",
		"ann p@ss Basic YW5uOnBAc3M=":                               "*** *** Basic ***",
		"a\xffb":                                                    "a\uFFFDb",
		almost + "sk-123456":                                        almost + "***",
		almost + "x😀":                                               almost + "x",
		strings.Repeat("\xff", 2000):                                strings.Repeat("\uFFFD", attempt.MaxAnswerBytes/3),
	} {
		if got := maskSecrets(answer, true, hook); got != want {
			t.Errorf("%.60q: got %q, want %q", answer, got, want)
		}
	}
	if got := maskSecrets("key: sk-1234", false, hook); got != "key: ***" {
		t.Errorf("an answer that broke off: %q", got)
	}
}

func TestOnlyThePublicInternetIsPublic(t *testing.T) {
	for address, want := range map[string]bool{
		"203.0.113.7:80": true, "[2001:db8::1]:80": true,
		"127.0.0.1:80": false, "10.0.0.1:80": false, "[::ffff:10.0.0.1]:80": false, "[fd00::1]:80": false, "100.64.0.1:80": false,
	} {
		if got := isPublic(net.TCPAddrFromAddrPort(netip.MustParseAddrPort(address))); got != want {
			t.Errorf("%s: got %v", address, got)
		}
	}
}
