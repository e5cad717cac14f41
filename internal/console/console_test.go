package console_test

import (
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	"github.com/tidings/tidings/internal/console"
)

func get(path, etag string) *httptest.ResponseRecorder {
	request, reply := httptest.NewRequest(http.MethodGet, path, nil), httptest.NewRecorder()
	request.Header.Set("If-None-Match", etag)
	console.Handler().ServeHTTP(reply, request)
	return reply
}

func TestEveryFileIsServedUnderThePolicy(t *testing.T) {
	files, err := os.ReadDir("assets")
	if err != nil {
		t.Fatal(err)
	}
	for _, file := range files {
		path := strings.TrimSuffix("/console/"+file.Name(), "console/index.html")
		reply := get(path, "")
		header := reply.Header()
		policy := header.Get("Content-Security-Policy")
		if reply.Code != http.StatusOK || header.Get("Content-Type") == "" ||
			!strings.HasPrefix(policy, "default-src 'none'") || strings.Contains(policy, "unsafe") ||
			!strings.Contains(policy, "require-trusted-types-for") {
			t.Errorf("%s: %d %v", path, reply.Code, header)
		}
		if again := get(path, header.Get("ETag")); again.Code != http.StatusNotModified {
			t.Errorf("%s, with its ETag: %d", path, again.Code)
		}
	}
}

func TestOtherPaths(t *testing.T) {
	for path, want := range map[string]int{
		"/console/":                http.StatusFound,
		"/console/index.html":      http.StatusFound,
		"/console/missing.js":      http.StatusNotFound,
		"/console/..%2fconsole.go": http.StatusNotFound,
		"/elsewhere":               http.StatusNotFound,
	} {
		if got := get(path, "").Code; got != want {
			t.Errorf("%s: got %d, want %d", path, got, want)
		}
	}
}
