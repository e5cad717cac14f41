package server

import (
	"strings"
	"testing"

	"github.com/tidings/tidings/client"
)

func envelope(body string) string {
	return `<s:Envelope xmlns:s="http://www.w3.org/2003/05/soap-envelope" xmlns:n="http://docs.oasis-open.org/wsn/b-2"` +
		` xmlns:a="http://www.w3.org/2005/08/addressing"><s:Body>` + body + `</s:Body></s:Envelope>`
}

const (
	soap, soapType = "POST /wsn", "Content-Type: application/soap+xml"
	simple         = `Dialect="http://docs.oasis-open.org/wsn/t-1/TopicExpression/Simple"`
)

func notify(site string) string {
	return envelope(`<n:Notify><n:NotificationMessage><n:Topic ` + simple + `>news</n:Topic>` +
		`<n:Message><report><site>` + site + `</site></report></n:Message></n:NotificationMessage></n:Notify>`)
}

func TestTokensBoundSOAP(t *testing.T) {
	f, _ := startWithTokens(t)
	_, fault := f.want(401, soap, notify("north"), soapType)
	wantIn(t, fault, "Fault")
	f.want(403, soap, notify("north"), soapType, basic("reader"))
	f.want(403, soap, envelope(`<n:CreatePullPoint/>`), soapType, basic("writer"))
	f.want(403, soap, notify("south"), soapType, basic("north"))
	f.want(202, soap, notify("north"), soapType, basic("north"))
	f.want(202, soap, notify("south"), soapType, basic("writer"))

	for _, body := range []string{
		`<n:Subscribe><n:ConsumerReference><a:Address>http://127.0.0.1:1/</a:Address></n:ConsumerReference></n:Subscribe>`,
		`<n:GetCurrentMessage><n:Topic ` + simple + `>news</n:Topic></n:GetCurrentMessage>`,
	} {
		f.want(403, soap, envelope(body), soapType, basic("writer"))
	}
	for path, operations := range map[string]string{
		"/subscriptions/x": "Renew Unsubscribe PauseSubscription ResumeSubscription", "/pullpoints/x": "GetMessages DestroyPullPoint",
	} {
		for operation := range strings.FieldsSeq(operations) {
			f.want(403, soap+path, envelope("<n:"+operation+"/>"), soapType, basic("writer"))
		}
	}
	f.want(403, soap, envelope(`<RegisterPublisher xmlns="http://docs.oasis-open.org/wsn/br-2"/>`), soapType, basic("reader"))

	current := envelope(`<n:GetCurrentMessage><n:Topic ` + simple + `>news</n:Topic></n:GetCurrentMessage>`)
	for name, site := range map[string]string{"north": ">north<", "reader": ">south<"} {
		_, latest := f.want(200, soap, current, soapType, basic(name))
		wantIn(t, latest, site)
	}
}

func TestANewFilterReplacesAllOfASOAPOne(t *testing.T) {
	t.Parallel()
	f := start(t, Options{PublicURL: "https://events.example.com"})
	_, created := f.want(200, soap, envelope(`<n:CreatePullPoint/>`), soapType)
	_, path, _ := strings.Cut(created, ">https://events.example.com/wsn/")
	path, _, _ = strings.Cut(path, "<")
	f.want(200, soap, envelope(`<n:Subscribe><n:ConsumerReference><a:Address>https://events.example.com/wsn/`+path+`</a:Address></n:ConsumerReference>`+
		`<n:Filter><n:TopicExpression `+simple+`>weather</n:TopicExpression></n:Filter></n:Subscribe>`), soapType)
	c := f.as("")
	s := must(c.List(t.Context(), "", 1)).Subscriptions[0]
	f.want(200, "PATCH /v1/subscriptions/"+s.Name, `{"filter":"[a,=,1]"}`)
	f.want(200, publish, `{"a":1}`)
	if pulled := must(c.Pull(t.Context(), s.Consumer.Inbox, client.PullRequest{})); len(pulled.Notifications) != 1 {
		t.Errorf("pulled %+v", pulled)
	}
}
