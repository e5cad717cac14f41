package httpapi

import (
	"net/http"
	"net/http/httptest"
	"testing"
)

// Anyone may ask for it, so a crowd of such requests must not take the broker's CPU.
func TestTheDescriptionIsNotMadeAgainForEachRequest(t *testing.T) {
	r := httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/openapi.json", nil)
	making := testing.AllocsPerRun(1, func() { _, _ = describeRoutes() })
	serving := testing.AllocsPerRun(10, func() {
		if err := new(api).openAPI(httptest.NewRecorder(), r); err != nil {
			t.Fatal(err)
		}
	})
	if serving > making/10 {
		t.Errorf("a request makes %.0f allocations, and the whole description %.0f", serving, making)
	}
}
