package server

import (
	"bufio"
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tidings/tidings/internal/testkit"
)

const signedSource = `{"verify":{"scheme":"github","secret":"hush-source"}}`

func gitHubSignature(body string) string {
	mac := hmac.New(sha256.New, []byte("hush-source"))
	mac.Write([]byte(body))
	return fmt.Sprintf("X-Hub-Signature-256: sha256=%x", mac.Sum(nil))
}

func TestAStrangerCannotTellWhichSourcesExist(t *testing.T) {
	f, _ := startWithTokens(t)
	f.want(201, "PUT /v1/sources/signed", signedSource, bearer("boss"))
	f.want(201, "PUT /v1/sources/open", "{}", bearer("boss"))
	for _, c := range []struct {
		status               int
		method, body, header string
	}{
		{401, "POST", "{}", "Accept: */*"}, {401, "POST", "{", gitHubSignature("{}")}, {401, "POST", "{}", bearer("wrong")},
		{401, "POST", "{}", "Content-Encoding: br"}, {401, "POST", "{}", "Tidings-Producer: p"}, {403, "POST", "{}", bearer("reader")},
		{413, "POST", strings.Repeat(" ", 2<<20+1), "Accept: */*"}, {200, "OPTIONS", "", "WebHook-Request-Origin: example.com"},
	} {
		replies := map[string]bool{}
		for _, name := range []string{"signed", "open", "absent"} {
			header, text := f.want(c.status, c.method+" /v1/sources/"+name+"/events", c.body, c.header)
			header.Del("Date")
			replies[fmt.Sprint(header, text)] = true
		}
		if len(replies) > 1 {
			t.Errorf("%s: %v", c.header, replies)
		}
	}
	consent, _ := f.want(200, "OPTIONS /v1/sources/signed/events", "", "WebHook-Request-Origin: example.com", "WebHook-Request-Rate: 120")
	wantIn(t, fmt.Sprint(consent), "Webhook-Allowed-Origin:[example.com]", "Webhook-Allowed-Rate:[*]", "POST")
	f.want(202, "POST /v1/sources/signed/events", "{}", gitHubSignature("{}"), "Authorization: Bearer theirs", "Origin: example.com")
	f.want(401, "POST /v1/sources/signed/events", "[]", bearer("full"))
	f.want(202, "POST /v1/sources/open/events", "{}", bearer("writer"))
	for _, request := range []string{"GET /v1/sources", "GET /v1/sources/open", "PUT /v1/sources/open", "DELETE /v1/sources/open"} {
		f.want(403, request, "", bearer("writer"))
	}
	if log := string(must(os.ReadFile(f.log))); strings.Contains(log, "hush") {
		t.Errorf("a secret in %s", log)
	}
}

func TestATokensFilterHoldsAtASource(t *testing.T) {
	t.Parallel()
	tokens := filepath.Join(t.TempDir(), "tokens")
	must(0, os.WriteFile(tokens, []byte(`{"name": "clerk", "token": "hush-clerk", "scopes": ["publish"], "filter": "[site, eq, north]"}`), 0o600))
	f := start(t, Options{Token: "hush-full", TokenFile: tokens})

	f.want(201, "PUT /v1/sources/south", `{"set":{"site":"south"}}`, bearer("full"))
	f.want(201, "PUT /v1/sources/north", `{"set":{"site":"north"}}`, bearer("full"))
	f.want(403, "POST /v1/sources/south/events", `{"site":"north"}`, bearer("clerk"))
	f.want(202, "POST /v1/sources/north/events", `{"site":"south"}`, bearer("clerk"))
}

func TestStrangersBodiesDoNotHoldUpPublishers(t *testing.T) {
	f, _ := startWithTokens(t)
	f.want(201, "PUT /v1/sources/signed", signedSource, bearer("boss"))
	// Together they announce more than all bodies may take. "100 Continue" shows that each is being read.
	for i := range 40 {
		conn := must(net.Dial("tcp", strings.TrimPrefix(f.URL(), "http://")))
		defer conn.Close()
		must(fmt.Fprintf(conn, "POST /v1/sources/signed/events HTTP/1.1\r\nHost: a\r\nExpect: 100-continue\r\nContent-Length: %d\r\n\r\n", 2<<20))
		wantIn(t, must(bufio.NewReader(conn).ReadString('\n')), http.StatusText(http.StatusContinue))
		if i < 8 { // which is all the room that strangers have
			must(conn.Write(make([]byte, 2<<20-1)))
		}
	}
	large := `{"a":"` + strings.Repeat("a", 500_000) + `"}`
	f.want(200, publish, large, bearer("writer"))
	// On a slow machine, the stalled ones may not have left in time for the first try.
	testkit.Eventually(t, "a signed delivery to get in", func() bool {
		r := must(http.NewRequestWithContext(t.Context(), http.MethodPost, f.URL()+"/v1/sources/signed/events", strings.NewReader(large)))
		name, value, _ := strings.Cut(gitHubSignature(large), ": ")
		r.Header.Set(name, value)
		reply, err := http.DefaultClient.Do(r)
		return err == nil && reply.Body.Close() == nil && reply.StatusCode == http.StatusAccepted
	})
}
