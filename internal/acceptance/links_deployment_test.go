package acceptance

import (
	"crypto/tls"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/tidings/tidings/client"
	"github.com/tidings/tidings/internal/testkit"
)

// serveGuardedSite returns the site as its operator sees it.
func serveGuardedSite(t *testing.T, name string) site {
	s := serveSite(t, name, "--token", "the operator's", "--allow-webhook", "127.0.0.0/8")
	s.Client = must(client.New(s.URL, client.WithToken("the operator's")))
	return s
}

func (s site) token(name, filter string, scopes ...string) string {
	return must(s.CreateToken(s.t.Context(), client.TokenRequest{Name: name, Filter: filter, Scopes: scopes})).Secret
}

func TestALinkCarriesOnlyWhatItsTokenAllows(t *testing.T) {
	t.Parallel()
	north, centre := serveSite(t, "north"), serveGuardedSite(t, "centre")
	for name, token := range map[string]string{"scope": centre.token("other", "", "publish", "subscribe"), "token": ""} {
		must(north.PutLink(t.Context(), client.Link{Name: "bad", URL: centre.URL, Token: token}))
		testkit.Eventually(t, "a reason with "+name, func() bool {
			l := must(north.Link(t.Context(), "bad"))
			return l.State != client.LinkConnected && strings.Contains(l.LastError, name)
		})
		equal(t, "the links at centre", len(must(centre.Links(t.Context()))), 0)
		must(0, north.DeleteLink(t.Context(), "bad"))
	}

	secret := centre.token("north", "[tenant, eq, a]", "link")
	north.linkTo(centre, client.Link{Token: secret})
	north.subscribeEverywhere("s", "[from, eq, centre]")
	centre.subscribeEverywhere("s", "[from, eq, north]")
	north.publish(`{"from":"north","tenant":"b","n":1} {"from":"north","tenant":["a","b"],"n":2} {"from":"north","tenant":"a","n":3}`)
	centre.publish(`{"from":"centre","tenant":"b","n":4} {"from":"centre","tenant":"a","n":5}`)
	centre.expect("s", "north 3")
	north.expect("s", "centre 5")
	everything := client.WatchRequest{Filter: anyN, Sites: client.AllSites}
	equal(t, "north's query", story(north.query(everything)), []string{"1", "2", "3", "centre 5"})
	equal(t, "centre's query", slices.Sorted(slices.Values(story(centre.query(everything)))), []string{"4", "5", "north 3"})

	_, err := centre.as(centre.URL, client.WithToken(secret)).Watch(t.Context(), everything)
	equal(t, "a query with the link's token", codeOf(err), "forbidden")
	must(0, centre.RevokeToken(t.Context(), "north"))
	testkit.Eventually(t, "the revoked link to stop", func() bool { return must(north.Link(t.Context(), "centre")).State != client.LinkConnected })
}

func TestALinkOverTLS(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("needs a system that reads SSL_CERT_FILE")
	}
	t.Parallel()
	trusted := newCertificate(t)
	north, centre := serveSite(t, "north"), serveSite(t, "centre", "--tls-cert", trusted.certFile, "--tls-key", trusted.keyFile)
	centre = centre.as(centre.URL, client.WithTLS(&tls.Config{RootCAs: trusted.roots}))
	must(north.PutLink(t.Context(), client.Link{Name: "centre", URL: centre.URL}))
	testkit.Eventually(t, "the certificate to be distrusted", func() bool {
		return strings.Contains(must(north.Link(t.Context(), "centre")).LastError, "certificate")
	})
	north.Prepare = func(c *exec.Cmd) { c.Env = append(c.Env, "SSL_CERT_FILE="+trusted.certFile) }
	north.Crash()
	north.awaitLink("centre", client.LinkConnected)
	centre.subscribeEverywhere("s", anyN)
	north.publish(`{"n":1}`)
	centre.expect("s", "north 1")
}

func TestALinkBetweenTwoSpacesOfOneBroker(t *testing.T) {
	t.Parallel()
	home := serveSite(t, "home")
	must(home.CreateSpace(t.Context(), "eu", client.SpaceSettings{}))
	eu := home.as(home.URL + "/spaces/eu")
	must(home.PutLink(t.Context(), client.Link{Name: "eu", URL: eu.URL, Send: "[class, neq, internal]", Always: "[class, eq, audit]"}))
	equal(t, "the other site", home.awaitLink("eu", client.LinkConnected).Site, "home/eu")
	home.subscribeEverywhere("s", "[class, eq, reply]")
	eu.subscribeEverywhere("s", "[wanted, eq, true]")
	home.publish(`{"class":"internal","wanted":true,"n":1} {"class":"audit","n":2} {"class":"other","n":3} {"class":"other","wanted":true,"n":4}`)
	eu.expect("s", "home 4")
	equal(t, "what crossed", story(eu.query(client.WatchRequest{Filter: anyN, From: "earliest", Until: "now"})), []string{"home 2", "home 4"})
	home.Crash()
	eu.publish(`{"class":"reply","n":5}`)
	home.expect("s", "home/eu 5")

	must(home.PutLink(t.Context(), client.Link{Name: "itself", URL: home.URL}))
	home.awaitLink("itself", client.LinkRefused)
}
