package server

import (
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/tidings/tidings/internal/limit"
	"github.com/tidings/tidings/internal/spaces"
)

func TestOnlyTheOperatorsClientsOfDefaultHaveNoShareOfConnections(t *testing.T) {
	for _, c := range []struct {
		target, authorization string
		want                  limit.Tenant
	}{
		{"/v1/watch", "", limit.Tenant{Space: "default", Exempt: true}},
		{"/v1/watch?filter=[a,eq,ticket=1]", "Bearer of-the-file", limit.Tenant{Space: "default", Exempt: true}},
		{"/spaces/default/v1/watch?ticket=x", "", limit.Tenant{Space: "default"}},
		{"/spaces/eu/v1/watch", "Bearer of-the-file", limit.Tenant{Space: "eu"}},
		{"/v1/watch?ticket=x", "bearer  tdg_a ", limit.Tenant{Space: "default", Secret: "tdg_a"}},
		{"/v1/watch", "Basic dTp0ZGdfYQ==", limit.Tenant{Space: "default", Secret: "tdg_a"}},
	} {
		r := httptest.NewRequestWithContext(t.Context(), http.MethodGet, c.target, nil)
		r.Header.Set("Authorization", c.authorization)
		space, _ := spaces.OfPath(r.URL.Path)
		if got := tenantOfRequest(r, space); got != c.want {
			t.Errorf("%+v gives %+v", c, got)
		}
	}
}
