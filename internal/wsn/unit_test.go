package wsn

import (
	"strings"
	"testing"
	"time"

	"github.com/tidings/tidings/internal/problem"
	"github.com/tidings/tidings/internal/subscription"
	"github.com/tidings/tidings/internal/wsn/xmltree"
)

func parsed(t *testing.T, name, content string) *xmltree.Node {
	t.Helper()
	element, err := xmltree.Parse(string(tag(name, append(declarations(), "xmlns:t", "urn:t")...).With(markup(content))))
	if err != nil {
		t.Fatal(err)
	}
	return element
}

func TestTopicsGoThroughTheIndex(t *testing.T) {
	const composite = `<wsnt:MessageContent Dialect="urn:tidings:filter">{[n, eq, $N]} * 2</wsnt:MessageContent>`
	for _, c := range [][3]string{
		{"a/b", "", "[topic, eq, 'a/b']"},
		{"t:a/b", "", "[topic, eq, 'a/b'][topic_qname, eq, '{urn:t}a/b']"},
		{"t:a|t:b", "", "[topic, in, ('a', 'b')][topic_qname, str-prefix, '{urn:t}']"},
		{"a//.", "", "{[topic, eq, 'a']} || {[topic, str-prefix, 'a/']}"},
		{"a/*/c", "<wsnt:MessageContent>n</wsnt:MessageContent>", "[topic, str-prefix, 'a/'][topic, str-suffix, 'c']"},
		{"a", composite, "{[n, eq, $N][topic, eq, a]} * 2"},
	} {
		var spec subscription.Spec
		err := setFilter(&spec, parsed(t, "wsnt:Filter", "<wsnt:TopicExpression>"+c[0]+"</wsnt:TopicExpression>"+c[1]), new(0))
		if err != nil || spec.Filter.Text != c[2] {
			t.Errorf("%s became %s, %v", c[0], spec.Filter.Text, err)
		}
	}
}

func TestAddressesThatNameNoEndpointAreRefused(t *testing.T) {
	for _, name := range []string{"/anonymous", "/none"} {
		element := parsed(t, propertyConsumer, "<wsa:Address>"+spaceAddressing+name+"</wsa:Address>")
		if err := new(service).setConsumer(nil, nil, element); err == nil || !strings.Contains(err.Error(), "nothing can be delivered") {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestMonthsEndOnTheirLastDay(t *testing.T) {
	start := time.Date(2031, time.January, 31, 12, 0, 0, 0, time.UTC)
	for text, want := range map[string]string{"P1M": "2031-02-28T12:00:00Z", "P1Y1M1D": "2032-03-01T12:00:00Z"} {
		if got, ok := addDuration(start, text); !ok || dateTime(got) != want {
			t.Errorf("%s: got %s", text, got)
		}
	}
}

func TestAFailedChangeKeepsItsRetryTime(t *testing.T) {
	refusal := &problem.Error{Code: problem.LimitReached, RetryAfter: time.Minute}
	if f := changeFailure(asFault(refusal, faultSubscribe), "rp:SetResourcePropertyRequestFailedFault"); f.retryAfter != time.Minute {
		t.Errorf("the client is told to wait %s", f.retryAfter)
	}
}
