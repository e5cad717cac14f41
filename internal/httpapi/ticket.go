package httpapi

import (
	"cmp"
	"net/http"
	"strings"
	"time"

	"github.com/tidings/tidings/client"
	"github.com/tidings/tidings/internal/problem"
	"github.com/tidings/tidings/internal/ticket"
)

func (a *api) issueTicket(w http.ResponseWriter, r *http.Request) error {
	var lifetime time.Duration
	err := a.readFields(w, r, []string{"lifetime"}, func(f field) (err error) {
		if lifetime, err = f.duration(); err == nil && !f.null() && (lifetime <= 0 || lifetime > ticket.MaxLifetime) {
			return f.mustBe(`longer than nothing, and at most "24h"`)
		}
		return err
	})
	if err != nil {
		return err
	}
	if a.Tickets == nil {
		return problem.New(problem.NotFound, "this broker makes no tickets")
	}
	made := client.Ticket{Expires: time.Now().Add(cmp.Or(lifetime, ticket.DefaultLifetime)).UTC().Truncate(time.Millisecond)}
	if made.Ticket, err = a.Tickets.Issue(r.Context(), made.Expires); err != nil {
		return err
	}
	w.Header().Set("Cache-Control", "no-store")
	return a.reply(w, http.StatusOK, made)
}

// TicketOf returns the ticket of a watch. It is "" for any other request,
// where a ticket is worth nothing.
func TicketOf(r *http.Request) string {
	if !isWatch(r) {
		return ""
	}
	text, _ := PresentedTicket(r)
	return text
}

// PresentedTicket is TicketOf for a request with any path, such as one that still names its space.
func PresentedTicket(r *http.Request) (text string, found bool) {
	if !strings.Contains(r.URL.RawQuery, "ticket=") {
		return "", false
	}
	query := queryOf(r)
	return query.Get("ticket"), query.Has("ticket")
}
