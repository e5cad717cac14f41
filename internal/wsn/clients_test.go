package wsn_test

import (
	"encoding/json"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/tidings/tidings/internal/testkit"
)

// python runs a script with Debian's zeep, which is for the system's interpreter.
func (w *world) python(arguments ...string) {
	const interpreter = "/usr/bin/python3"
	if exec.Command(interpreter, "-c", "import zeep").Run() != nil {
		testkit.Missing(w.t, "python3-zeep")
	}
	if output, err := exec.Command(interpreter, arguments...).CombinedOutput(); err != nil {
		w.t.Errorf("%v: %v\n%s", arguments, err, output)
	}
}

func TestZeepWithTheStandardSchemas(t *testing.T) {
	inWorld(t, func(w *world) {
		script, schemas := testkit.Shared(t, "wsn/zeep_client.py"), testkit.Shared(t, "wsn/schemas")
		w.python(script, w.url, schemas, "--soap", "12")
		w.python(script, w.url, schemas, "--soap", "11", "--no-wsa")
	})
}

func TestZeepWithOurWSDLAlone(t *testing.T) {
	inWorld(t, func(w *world) { w.python("testdata/wsdl_client.py", w.url) })
}

func TestNpmSoap(t *testing.T) {
	inWorld(t, func(w *world) {
		script, err := os.ReadFile("testdata/soap_client.mjs")
		w.check(err)
		if output, err := testkit.Node(t, string(script), w.url).CombinedOutput(); err != nil {
			t.Errorf("%v\n%s", err, output)
		}
	})
}

func TestTheManualsExampleForNpmSoap(t *testing.T) {
	inWorld(t, func(w *world) {
		script := testkit.ManualBlock(t, "ws-notification.md", "js", "http://127.0.0.1:7470/wsn", w.url)
		output, err := testkit.Node(t, script).CombinedOutput()
		w.equal("the output", []any{string(output), err}, "[Toronto\n <nil>]")
	})
}

// A sample is an entry of testdata/requests/index.json.
type sample struct {
	File, Soap, Target string
	Headers            map[string]string
	Expect             struct {
		Status         int
		Outcome, Fault string
	}
}

// samples sends the requests, with a consumer of the test's own in them.
type samples struct {
	*world
	index    map[string]sample
	consumer *consumer
}

func (s *samples) send(file string, replacements ...string) *message {
	text, err := os.ReadFile("testdata/requests/" + file)
	s.check(err)
	var headers []string
	for name, value := range s.index[file].Headers {
		headers = append(headers, name, value)
	}
	url := s.url
	if s.index[file].Target == "subscription" {
		url = s.subscribe(s.pullPoint())
	}
	own := strings.NewReplacer(append(replacements, "http://127.0.0.1:9090", s.consumer.url)...)
	return s.world.send(http.MethodPost, url, own.Replace(string(text)), headers...)
}

func (s *samples) subscriptions() int {
	return strings.Count(s.json(http.MethodGet, "/v1/subscriptions", "").text, `"created"`)
}

func (s *samples) takesPlainAccident(*message) {
	s.notify(on("t:accident", report(1)), on("accident", report(2)))
	s.equal("delivered", idsOf(s.consumer.await(s.t, 1)), "[2]")
}

// sampleChecks holds what the index says in words.
var sampleChecks = map[string]func(*samples, *message){
	"missing-dialect.xml": (*samples).takesPlainAccident,
	"default-namespace.xml": func(s *samples, reply *message) {
		now, err := time.Parse(time.RFC3339, reply.value("CurrentTime"))
		s.check(err)
		s.equal("the end", reply.value("TerminationTime"), now.UTC().Add(time.Minute).Format(time.RFC3339Nano))
		s.takesPlainAccident(reply)
	},
	"onvif-concreteset.xml": func(s *samples, _ *message) {
		s.send("camera-topics-notify.xml").ok()
		s.send("camera-topics-notify.xml", "Zone/Motion", "Last").ok()
		got := s.consumer.await(s.t, 2)
		s.equal("topics", got[0].value("Topic")+" "+got[1].value("Topic"), "tns1:RuleEngine/Zone/Motion tns1:RuleEngine/Last")
		got[0].has(`Dialect="http://www.onvif.org/ver10/tev/topicExpression/ConcreteSet"`)
	},
	"unbound-topic-prefix.xml": func(_ *samples, reply *message) { reply.has("<faultcode>s:Client<", `prefix "t"`) },
	"renew-offset-no-addressing.xml": func(s *samples, reply *message) {
		s.equal("the end", reply.value("TerminationTime"), "2099-01-01T00:00:00.25Z")
	},
	"reference-parameters-raw-nil.xml": func(s *samples, _ *message) {
		s.notify(on("", report(1)))
		got := s.consumer.await(s.t, 1)[0]
		key := got.all("Key")[0]
		desk, err := key.Resolve(key.Text())
		s.check(err)
		s.equal("the header", []any{key.Parent.Local, key.Name, key.Attr(wsa, "IsReferenceParameter"), desk},
			"[Header {urn:example:keys}Key true {urn:example:desks}desk7]")
		s.equal("the body", got.all("Body")[0].Only().Name, "{urn:example:traffic}report")
		s.equal("To", got.value("To"), s.consumer.url+"/consumer?x=1&y=2")
	},
	"utf8-bom.xml": func(s *samples, reply *message) {
		s.equal("the reply", []any{reply.text[:5], len(reply.all("CurrentTime")), reply.all("TerminationTime")[0].Nil()}, "[<?xml 1 true]")
	},
	"camera-topics-notify.xml": func(s *samples, _ *message) {
		s.json(http.MethodGet, "/v1/watch?filter=[city,eq,Toronto]&from=@1&until=@1", "").has(`"{http://www.onvif.org/ver10/topics}RuleEngine/Zone/Motion"`)
		s.json(http.MethodGet, "/v1/watch?filter=[city,eq,Toronto]&from=@2&until=@2", "").has(`"{http://www.onvif.org/ver10/topics}Device/Trigger/{urn:example:vendor}Door"`)
	},
	"broken-utf8-notify.xml": func(s *samples, _ *message) { s.json(http.MethodPost, "/v1/publications", "{}").has(`"first":1`) },
	"security-header-odd-action.xml": func(s *samples, reply *message) {
		reply.has(`qname="q:Security"`)
		s.send("security-header-odd-action.xml", `mustUnderstand="1"`, `mustUnderstand="0"`).ok().has("NotificationProducer/SubscribeResponse")
		s.equal("sent to ReplyTo", len(s.consumer.deliveries()), 0)
	},
	"continuity-immutable-property.xml": func(s *samples, reply *message) {
		name, err := reply.all("UnsupportedPolicy")[0].Resolve(reply.value("UnsupportedPolicy"))
		s.check(err)
		s.equal("the policy, and the subscriptions", []any{name, s.subscriptions()}, "[{urn:tidings:wsn}SubscriptionContinuityPolicy 0]")
		s.send("continuity-immutable-property.xml", "n:CreationTime", "n:Filter").ok()
	},
}

func TestRequestsOfRealClients(t *testing.T) {
	var listed struct{ Requests []sample }
	text, err := os.ReadFile("testdata/requests/index.json")
	if err != nil || json.Unmarshal(text, &listed) != nil || len(listed.Requests) != len(sampleChecks) {
		t.Fatalf("the index and the checks differ: %v", err)
	}
	index := map[string]sample{}
	for _, request := range listed.Requests {
		index[request.File] = request
	}
	for file, request := range index {
		t.Run(file, func(t *testing.T) {
			inWorld(t, func(w *world) {
				s := &samples{w, index, w.consumer()}
				reply := s.send(file)
				w.equal("status", reply.status, request.Expect.Status)
				switch request.Expect.Outcome {
				case "empty":
					w.equal("the reply", reply.text, "")
				case "fault":
					reply.has(strings.Replace(request.Expect.Fault, "soap:", "s:", 1))
				default:
					w.equal("the reply", reply.all("Body")[0].Only().Local, request.Expect.Outcome)
				}
				if reply.root != nil {
					w.equal("version", reply.root.Space, map[string]string{"1.1": soap11, "1.2": soap12}[request.Soap])
				}
				sampleChecks[file](s, reply)
			})
		})
	}
}
