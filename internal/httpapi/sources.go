package httpapi

import (
	"net/http"

	"github.com/tidings/tidings/client"
	"github.com/tidings/tidings/internal/access"
	"github.com/tidings/tidings/internal/source"
)

func (a *api) sourceRoutes() []route {
	const one = "/v1/sources/{name}"
	wire := asJSON(client.Source{})
	return []route{{
		method: http.MethodGet, path: "/v1/sources", handle: a.listSources, status: http.StatusOK, scope: access.Admin,
		id: "listSources", summary: "List the sources by name", query: []string{"after", "limit"}, reply: asJSON(client.SourcePage{}),
	}, {
		method: http.MethodPut, path: one, handle: a.putSource, status: http.StatusOK, scope: access.Admin,
		id: "putSource", summary: "Create a source, or replace its settings", headers: []string{"If-None-Match"}, request: wire, reply: wire,
	}, {
		method: http.MethodGet, path: one, handle: a.getSource, status: http.StatusOK, scope: access.Admin,
		id: "getSource", summary: "Show a source, without its secret", reply: wire,
	}, {
		method: http.MethodDelete, path: one, handle: a.deleteSource, status: http.StatusNoContent, scope: access.Admin,
		id: "deleteSource", summary: "Remove a source",
	}, {
		method: http.MethodPost, path: one + "/events", handle: a.receive, status: http.StatusAccepted, public: true,
		id: "deliverToSource", summary: "Store another service's webhook, given its signature or else a token",
		request: content{typeJSON: object{}, typeForm: object{}, typeCloudEvent: object{}, typeCloudEventBatch: []object{}},
	}, {
		method: http.MethodOptions, path: one + "/events", handle: a.handshake, status: http.StatusOK, public: true,
		id: "sourceHandshake", summary: "Answer the handshake of CloudEvents webhooks", headers: []string{requestOriginHeader},
		replyHeaders: []string{"WebHook-Allowed-Origin", "WebHook-Allowed-Rate"},
	}}
}

func wireSource(s source.Source) client.Source {
	wire := client.Source{Name: s.Name, Headers: s.Headers, Set: []byte(s.Set), Bound: s.Bound}
	if s.Scheme != "" {
		wire.Verify = &client.Verify{Scheme: s.Scheme}
	}
	return wire
}

func (a *api) listSources(w http.ResponseWriter, r *http.Request) error {
	query := queryOf(r)
	limit, err := pageLimit(query)
	if err != nil {
		return err
	}
	later, err := a.sources.List(r.Context(), query.Get("after"))
	if err != nil {
		return err
	}
	page := client.SourcePage{Sources: make([]client.Source, min(limit, len(later)))}
	for i := range page.Sources {
		page.Sources[i] = wireSource(later[i])
	}
	if len(later) > limit {
		page.Next = &later[limit-1].Name
	}
	return a.reply(w, http.StatusOK, page)
}

func (a *api) getSource(w http.ResponseWriter, r *http.Request) error {
	s, err := a.sources.Get(r.Context(), r.PathValue("name"))
	if err != nil {
		return err
	}
	return a.reply(w, http.StatusOK, wireSource(s))
}

func (a *api) deleteSource(w http.ResponseWriter, r *http.Request) error {
	return noContent(w, a.sources.Delete(r.Context(), r.PathValue("name")))
}

func (a *api) putSource(w http.ResponseWriter, r *http.Request) error {
	name, none := r.PathValue("name"), r.Header.Get("If-None-Match")
	if none != "" && none != "*" || r.Header.Get("If-Match") != "" {
		return invalid("a source has no ETag; its one condition is If-None-Match: *, which refuses a source that exists")
	}
	var settings source.Settings
	// A reply's fields are known too, so that one can be edited and sent back.
	err := a.readFields(w, r, []string{"verify", "headers", "set", "name", "bound"}, func(f field) error {
		return readSourceField(f, name, &settings)
	})
	if err != nil {
		return err
	}
	s, created, err := a.sources.Put(r.Context(), name, settings, none == "*")
	if err != nil {
		return err
	}
	status := http.StatusOK
	if created {
		status = http.StatusCreated
		w.Header().Set("Location", "/v1/sources/"+name)
	}
	return a.reply(w, status, wireSource(s))
}

func readSourceField(f field, name string, settings *source.Settings) (err error) {
	if f.null() {
		return nil
	}
	switch f.name {
	case "name":
		if text, _ := f.text(); text != name {
			return invalid(`"name" differs from the name in the path, %.140q`, name)
		}
	case "bound":
		settings.Bound, err = f.text()
	case "set":
		settings.Set = string(f.raw)
	case "headers":
		return f.elements(func(f field) error {
			header, err := f.text()
			settings.Headers = append(settings.Headers, header)
			return err
		})
	case "verify":
		err = f.members([]string{"scheme", "secret"}, func(f field) (err error) {
			if f.name == "scheme" {
				settings.Scheme, err = f.text()
			} else {
				settings.Secret, err = f.filledText()
			}
			return err
		})
		if err == nil && settings.Scheme == "" {
			return invalid(`"verify" needs a "scheme": github, stripe or standard-webhooks`)
		}
	}
	return err
}
