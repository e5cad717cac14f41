package server

import (
	"net/http"

	"github.com/tidings/tidings/internal/access"
	"github.com/tidings/tidings/internal/httpapi"
	"github.com/tidings/tidings/internal/limit"
	"github.com/tidings/tidings/internal/spaces"
)

// tenantOf goes by what a client claims, since a member that passes it on can check no more.
// The operator's own clients of default are exempt, so that a broker without tenants can use all its connections.
func tenantOf(space, secret string) limit.Tenant {
	if access.IsStoredSecret(secret) {
		return limit.Tenant{Space: space, Secret: secret}
	}
	return limit.Tenant{Space: space, Exempt: space == spaces.Default}
}

func tenantOfRequest(r *http.Request, space string) limit.Tenant {
	secret, _ := presentedSecret(r)
	t := tenantOf(space, secret)
	if t.Exempt {
		_, hasTicket := httpapi.PresentedTicket(r) // any token may have made it
		t.Exempt = !hasTicket
	}
	return t
}
