package server

import (
	"os"
	"strings"
	"testing"

	"github.com/tidings/tidings/internal/broker"
)

func wantNotIn(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if strings.Contains(text, part) {
			t.Errorf("%s is in %.1000s", part, text)
		}
	}
}

func TestMetricsCarryTheSpace(t *testing.T) {
	f, _ := startWithTokens(t)
	f.furnish("default")
	wantPlain := func() {
		t.Helper()
		for _, token := range []string{asOperator, bearer("monitor")} {
			_, text := f.want(200, "GET /metrics", "", token)
			wantIn(t, text, "\ntidings_publications_total 1", "\ngo_goroutines", `tidings_http_requests_total{code="200",route="POST /v1/explain"} 0`)
			wantNotIn(t, text, "space=")
		}
	}
	wantPlain()

	f.furnish("eu")
	const ofDefault, ofEU = `tidings_publications_total{space="default"} 1`, `tidings_publications_total{space="eu"} 1`
	_, text := f.want(200, "GET /metrics", "", asOperator)
	wantIn(t, text, ofDefault, ofEU, "\ngo_goroutines", "\ntidings_http_connections ", `route="POST /v1/publications",space="eu"} 1`)
	wantNotIn(t, text, `route="POST /v1/explain",space="eu"`)
	_, text = f.want(200, "GET /spaces/eu/metrics", "", asOperator)
	wantIn(t, text, ofEU)
	wantNotIn(t, text, `"default"`, "go_goroutines")
	_, text = f.want(200, "GET /metrics", "", bearer("boss"))
	wantIn(t, text, ofDefault)
	wantNotIn(t, text, `"eu"`, "go_goroutines", "tidings_http_connections")

	f.want(204, "DELETE /v1/spaces/eu", "", asOperator)
	wantPlain()
}

func TestABackupTakesAllThatItsTokenMay(t *testing.T) {
	f, _ := startWithTokens(t)
	wantSpaces := func(want, path, token string) {
		t.Helper()
		_, backup := f.want(200, "GET "+path, "", token)
		if got := strings.Join(must(broker.SpacesOfBackup(strings.NewReader(backup))), " "); got != want {
			t.Errorf("%s, %s: has %q, and not %q", path, token, got, want)
		}
	}
	const unnamed = "" // the format of the first release
	wantSpaces(unnamed, "/v1/backup?spaces=all", asOperator)
	f.furnish("asia")
	wantSpaces("default asia", "/v1/backup", asOperator)
	wantSpaces(unnamed, "/spaces/default/v1/backup", asOperator)
	wantSpaces(unnamed, "/v1/backup", bearer("boss"))
	wantIn(t, string(must(os.ReadFile(f.log))), "all spaces need --token")
	f.want(403, "GET /v1/backup?spaces=all", "", bearer("boss"))
	f.want(400, "GET /spaces/asia/v1/backup?spaces=all", "", asOperator)
	f.want(400, "GET /v1/backup?spaces=asia", "", asOperator)
}
