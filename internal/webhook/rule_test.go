package webhook

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"slices"
	"strings"
	"testing"

	"github.com/tidings/tidings/internal/broker"
	"github.com/tidings/tidings/internal/problem"
	"github.com/tidings/tidings/internal/subscription"
)

func TestTheRule(t *testing.T) {
	const (
		public  = "192.0.2.1 172.32.0.1 100.128.0.1 2001:db8::1 ::ffff:192.0.2.1 64:ff9b::192.0.2.1 2002:c000:201::1"
		private = "127.0.0.1 127.9.9.9 ::1 0.0.0.0 0.1.2.3 :: 10.1.2.3 172.16.0.1 192.168.0.1 100.64.0.1 198.18.0.1 240.0.0.1 fd00::1 fd00::1%eth0 fec0::1 " +
			"::ffff:127.0.0.1 ::ffff:10.1.2.3 ::10.1.2.3 ::ffff:0:10.1.2.3 64:ff9b::10.1.2.3 64:ff9b:1::1 2002:a01:203::1 2001::1"
		never = "169.254.1.1 ::ffff:169.254.1.1 64:ff9b::169.254.1.1 2002:a9fe:101:: fe80::1 fe80::1%eth0 224.0.0.1 ff02::1 255.255.255.255"
	)
	for _, c := range []struct {
		rule             Rule
		allowed, refused string
	}{
		{Rule{}, public, private + " " + never},
		{Rule{Local: true}, public + " " + private, never},
		{Rule{Allow: prefixes("0.0.0.0/0", "::/0")}, public + " " + private, never},
		{Rule{Allow: prefixes("10.1.0.0/16")}, public + " 10.1.2.3 ::ffff:10.1.2.3", "10.2.0.1 127.0.0.1 fd00::1"},
	} {
		for want, addresses := range map[bool]string{true: c.allowed, false: c.refused} {
			for address := range strings.FieldsSeq(addresses) {
				if err := c.rule.check(netip.MustParseAddr(address)); (err == nil) != want {
					t.Errorf("%+v on %s: %v", c.rule, address, err)
				}
			}
		}
	}
}

func TestOnlyAllowedAddressesReachTheDialer(t *testing.T) {
	t.Setenv("HTTP_PROXY", "http://proxy.test:3128")
	s := New(Options{})
	var answers, dialled []string
	s.dialer.lookup = func(context.Context, string, string) (addresses []netip.Addr, _ error) {
		for _, answer := range answers {
			addresses = append(addresses, netip.MustParseAddr(answer))
		}
		return addresses, nil
	}
	s.dialer.connect = func(_ context.Context, _, address string) (net.Conn, error) {
		dialled = append(dialled, address)
		return nil, errors.New("the fake dialer connects to nothing")
	}
	for _, c := range []struct{ answers, dialled, says string }{
		{"192.0.2.1", "192.0.2.1:80", "fake dialer"},
		{"10.0.0.1", "", "--allow-webhook 10.0.0.1/32"}, // the same name, answering differently
		{"169.254.1.1 ::ffff:192.0.2.1 ::1 2001:db8::1", "192.0.2.1:80 [2001:db8::1]:80", "fake dialer"},
	} {
		answers, dialled = strings.Fields(c.answers), nil
		outcome, _ := s.post(t.Context(), deliveryTo("http://hook.test/"))
		if !slices.Equal(dialled, strings.Fields(c.dialled)) || outcome.Kind != broker.Refused || !strings.Contains(outcome.Error, c.says) {
			t.Errorf("with %s, dialled %v: %+v", c.answers, dialled, outcome)
		}
	}
}

func TestCheck(t *testing.T) {
	s := New(Options{Formats: map[string]Format{"extra": formatJSON}})
	const good = "https://ann:hunter2@example.com/hook?a=1"
	for hook, want := range map[subscription.Webhook]problem.Code{
		{URL: good, Secret: "whsec_aHVudGVyMg==", Format: "cloudevents"}: "",
		{URL: good, Format: "extra"}:                                     "",
		{URL: good, Format: "xml"}:                                       problem.InvalidRequest,
		{URL: good, Secret: "hunter22"}:                                  problem.InvalidRequest,
		{URL: good, Secret: "whsec_hunter2!"}:                            problem.InvalidRequest,
		{URL: good, Secret: "whsec_"}:                                    problem.InvalidRequest,
		{URL: Redact(good)}:                                              problem.InvalidRequest,
		{URL: "example.com/hook"}:                                        problem.InvalidRequest,
		{URL: "http://ann:hunter2@example.com:99999/"}:                   problem.InvalidRequest,
		{URL: "http://ann:hunter2@example.com/\n"}:                       problem.InvalidRequest,
		{URL: "http://ann:hunter2@10.0.0.1/"}:                            problem.WebhookRefused,
		{URL: "http://[::ffff:127.0.0.1]:8080/"}:                         problem.WebhookRefused,
	} {
		err := s.Check(&hook)
		if want == "" && err != nil || want != "" && (!problem.Is(err, want) || strings.Contains(err.Error(), "hunter2")) {
			t.Errorf("%+v: got %v, want %q", hook, err, want)
		}
	}
}
