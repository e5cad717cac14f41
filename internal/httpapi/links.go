package httpapi

import (
	"net/http"

	"github.com/tidings/tidings/client"
	"github.com/tidings/tidings/internal/access"
	"github.com/tidings/tidings/internal/link/socket"
	"github.com/tidings/tidings/internal/problem"
)

func (a *api) linkRoutes() []route {
	const one = "/v1/links/{name}"
	wire := asJSON(client.Link{})
	return []route{{
		method: http.MethodGet, path: "/v1/links", handle: a.onLeader(a.listLinks), status: http.StatusOK, scope: access.Admin,
		id: "listLinks", summary: "List the links by name, whichever end made them, and the sites that they lead to", reply: asJSON(client.LinkList{}),
	}, {
		method: http.MethodPut, path: one, handle: a.onLeader(a.putLink), status: http.StatusOK, scope: access.Admin,
		id: "putLink", summary: "Link to another space, or replace a link's settings", headers: []string{"If-None-Match"}, request: wire, reply: wire,
	}, {
		method: http.MethodGet, path: one, handle: a.onLeader(a.getLink), status: http.StatusOK, scope: access.Admin,
		id: "getLink", summary: "Show a link, without its token", reply: wire,
	}, {
		method: http.MethodDelete, path: one, handle: a.onLeader(a.deleteLink), status: http.StatusNoContent, scope: access.Admin,
		id: "deleteLink", summary: "End a link",
	}, {
		method: http.MethodGet, path: socket.Path, handle: a.onLeader(a.acceptLink), status: http.StatusSwitchingProtocols, scope: access.Link,
		id: "acceptLink", summary: "Take the WebSocket of another broker's link",
	}}
}

// onLeader is for a handler that needs the links' connections.
func (a *api) onLeader(h handler) handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		if a.Links == nil {
			return problem.New(problem.NotFound, "this broker runs no links")
		}
		if passed, err := a.toLeader(w, r); passed || err != nil {
			return err
		}
		return h(w, r)
	}
}

func (a *api) acceptLink(w http.ResponseWriter, r *http.Request) error { return a.Links.Accept(w, r) }

func (a *api) listLinks(w http.ResponseWriter, r *http.Request) error {
	list, err := a.Links.List(r.Context())
	if err != nil {
		return err
	}
	return a.reply(w, http.StatusOK, list)
}

func (a *api) getLink(w http.ResponseWriter, r *http.Request) error {
	l, err := a.Links.Get(r.Context(), r.PathValue("name"))
	if err != nil {
		return err
	}
	return a.reply(w, http.StatusOK, l)
}

func (a *api) deleteLink(w http.ResponseWriter, r *http.Request) error {
	return noContent(w, a.Links.Delete(r.Context(), r.PathValue("name")))
}

var (
	linkReplyFields = []string{"site", "state", "sent", "received", "lag", "interest", "last_error"}
	// linkFields has those of a reply too, so that one can be edited and sent back.
	linkFields = append([]string{"url", "token", "direction", "send", "always", "name"}, linkReplyFields...)
)

func (a *api) putLink(w http.ResponseWriter, r *http.Request) error {
	l, none := client.Link{Name: r.PathValue("name")}, r.Header.Get("If-None-Match")
	if none != "" && none != "*" || r.Header.Get("If-Match") != "" {
		return invalid("a link has no ETag; its one condition is If-None-Match: *, which refuses a link that exists")
	}
	if err := a.readFields(w, r, linkFields, func(f field) error { return readLinkField(f, &l) }); err != nil {
		return err
	}
	l, created, err := a.Links.Put(r.Context(), l, none == "*")
	if err != nil {
		return err
	}
	status := http.StatusOK
	if created {
		status = http.StatusCreated
		w.Header().Set("Location", "/v1/links/"+l.Name)
	}
	return a.reply(w, status, l)
}

func readLinkField(f field, l *client.Link) (err error) {
	switch f.name {
	case "name":
		if text, _ := f.text(); text != l.Name && !f.null() {
			return invalid(`"name" differs from the name in the path, %.140q`, l.Name)
		}
	case "url":
		l.URL, err = f.text()
	case "token":
		l.Token, err = f.text()
	case "direction":
		l.Direction, err = f.filledText()
	case "send": // one that came out empty must not quietly let everything leave
		l.Send, err = f.filledText()
	case "always":
		l.Always, err = f.text()
	}
	return err
}
