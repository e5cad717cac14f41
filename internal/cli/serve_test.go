package cli

import (
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tidings/tidings/internal/limit"
)

func TestServeRefusesMistakesBeforeItTouchesTheFolder(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "data")
	for flags, want := range map[string]string{
		"--listen 7470":              "a host and a port",
		"--mqtt-listen 1883":         "--mqtt-listen takes a host and a port",
		"--mqtt-listen :0":           "needs --token",
		"--retain soon":              "--retain",
		"--max-bytes -1":             "expected a size",
		"--max-bytes 1,5GB":          "expected a size",
		"--allow-webhook intranet":   "an address or a range",
		"--tls-cert cert.pem":        "--tls-key",
		"--node a":                   "--peers",
		"--public-url example.com":   "expected a URL",
		"--log-level loud":           "--log-level",
		"--log-format xml":           "text or json",
		"--max-connections a-few":    "a whole number",
		"--max-in-flight everything": "expected a size",
	} {
		_, stderr, status := runHere(t, false, "", append([]string{"serve", "--data", dir, "--listen", "127.0.0.1:0"}, strings.Fields(flags)...)...)
		if _, err := os.Stat(dir); status != exitMistake || !strings.Contains(stderr, want) || err == nil {
			t.Errorf("%s: status %d, folder %v: %s", flags, status, err, stderr)
		}
	}
}

func TestSizesAndRanges(t *testing.T) {
	for text, want := range map[string]int64{"1000": 1000, "500MB": 500e6, "1.5GiB": 3 << 29, "2 kb": 2000} {
		if got, err := limit.ParseBytes(text); got != want {
			t.Errorf("%s: got %d, %v", text, got, err)
		}
	}
	if got, err := parseRanges([]string{"10.0.0.0/8", " fd00::1"}); err != nil || got[0].Bits() != 8 || !got[1].IsSingleIP() {
		t.Errorf("got %v, %v", got, err)
	}
}

func TestABackupThatIsNotWholeReplacesNothing(t *testing.T) {
	whole := succeed(t, startBroker(t), "", "backup", "-")
	cutShort := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, whole[:len(whole)-1]) }))
	defer cutShort.Close()
	dir := t.TempDir()
	path := filepath.Join(dir, "backup")
	if err := os.WriteFile(path, []byte("yesterday's"), 0o600); err != nil {
		t.Fatal(err)
	}
	_, stderr, status := runHere(t, false, "", "backup", path, "--server", cutShort.URL)
	kept, _ := os.ReadFile(path)
	if files, _ := os.ReadDir(dir); status != exitFailure || string(kept) != "yesterday's" || len(files) != 1 {
		t.Errorf("status %d, kept %q among %v: %s", status, kept, files, stderr)
	}
}
