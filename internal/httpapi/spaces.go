package httpapi

import (
	"cmp"
	"context"
	"errors"
	"math"
	"net/http"
	"sync"
	"time"

	"github.com/tidings/tidings/client"
	"github.com/tidings/tidings/internal/access"
	"github.com/tidings/tidings/internal/broker"
	"github.com/tidings/tidings/internal/problem"
	"github.com/tidings/tidings/internal/publication"
	"github.com/tidings/tidings/internal/spaces"
)

const (
	// describedAtOnce bounds the questions that one list of spaces has under way.
	describedAtOnce = 32
	// askTimeout bounds a question to the members that hold a space.
	askTimeout = 5 * time.Second
)

func (a *api) spaceRoutes() []route {
	const one = "/v1/spaces/{name}"
	wire := asJSON(client.Space{})
	return []route{{
		method: http.MethodGet, path: "/v1/spaces", handle: a.managing(a.listSpaces), status: http.StatusOK, scope: access.Admin, process: true,
		id: "listSpaces", summary: "List the spaces by name", reply: asJSON(client.SpaceList{}),
	}, {
		method: http.MethodPut, path: one, handle: a.managing(a.putSpace), status: http.StatusOK, scope: access.Admin, process: true,
		id: "putSpace", summary: "Create a space, or change the settings that the body names", headers: []string{"If-Match", "If-None-Match"},
		request: asJSON(client.SpaceSettings{}), reply: wire,
	}, {
		method: http.MethodGet, path: one, handle: a.managing(a.getSpace), status: http.StatusOK, scope: access.Admin, process: true,
		id: "getSpace", summary: "Show a space's settings, size and rates", reply: wire,
	}, {
		method: http.MethodDelete, path: one, handle: a.managing(a.deleteSpace), status: http.StatusNoContent, scope: access.Admin, process: true,
		id: "deleteSpace", summary: "Remove a space and all its data",
	}}
}

// managing refuses all but the operator before the request is read.
func (a *api) managing(h handler) handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		if err := access.RequireOperator(r.Context()); err != nil {
			return err
		}
		if a.Spaces == nil {
			return problem.New(problem.NotFound, "this broker has no spaces")
		}
		return h(w, r)
	}
}

func wireSpace(info spaces.Info) client.Space {
	wire := client.Space{Name: info.Name, State: string(info.State), Members: info.Members, Leader: info.Leader}
	if info.Failure != nil {
		wire.Error = info.Failure.Error()
	}
	if info.State != spaces.Serving {
		return wire
	}
	round := func(rate float64) float64 { return math.Round(rate*100) / 100 }
	wire.Retain = publication.FormatDuration(time.Duration(info.Settings.RetainNanos))
	wire.MaxBytes, wire.MaxSubscriptions = info.Settings.MaxBytes, info.Settings.MaxSubscriptions
	wire.Bytes, wire.Position, wire.Subscriptions = info.Stats.JournalBytes, info.Stats.Position, info.Stats.Subscriptions
	wire.PublicationsPerSecond, wire.NotificationsPerSecond = round(info.PublicationsPerSecond), round(info.NotificationsPerSecond)
	return wire
}

// describeSpace asks another member about a space that is not open here.
func (a *api) describeSpace(ctx context.Context, name string) (client.Space, error) {
	info, err := a.Spaces.Describe(ctx, name)
	if err != nil || info.State == spaces.Serving || info.State == spaces.Unavailable {
		return wireSpace(info), err
	}
	if a.Holder != nil {
		ctx, cancel := context.WithTimeout(ctx, askTimeout)
		defer cancel()
		if remote, err := a.Holder(name).Space(ctx, name); err == nil {
			return remote, nil
		}
	}
	if info.State == "" {
		info.State, info.Failure = spaces.Unavailable, errors.New("no member that has it open answers")
	}
	return wireSpace(info), nil
}

func (a *api) getSpace(w http.ResponseWriter, r *http.Request) error {
	space, err := a.describeSpace(r.Context(), r.PathValue("name"))
	if err != nil {
		return err
	}
	return a.reply(w, http.StatusOK, space)
}

func (a *api) listSpaces(w http.ResponseWriter, r *http.Request) error {
	names, err := a.Spaces.Names(r.Context())
	if err != nil {
		return err
	}
	described, errs := make([]client.Space, len(names)), make([]error, len(names))
	var asking sync.WaitGroup
	turns := make(chan struct{}, describedAtOnce)
	for i, name := range names {
		turns <- struct{}{}
		asking.Go(func() {
			described[i], errs[i] = a.describeSpace(r.Context(), name)
			<-turns
		})
	}
	asking.Wait()
	list := client.SpaceList{Spaces: described[:0]}
	for i, err := range errs {
		if err == nil {
			list.Spaces = append(list.Spaces, described[i])
		} else if !problem.Is(err, problem.NotFound) { // it was deleted meanwhile
			return err
		}
	}
	return a.reply(w, http.StatusOK, list)
}

func (a *api) deleteSpace(w http.ResponseWriter, r *http.Request) error {
	return noContent(w, a.Spaces.Delete(r.Context(), r.PathValue("name")))
}

func (a *api) putSpace(w http.ResponseWriter, r *http.Request) error {
	ctx, name := r.Context(), r.PathValue("name")
	mustExist, mustBeNew := r.Header.Get("If-Match"), r.Header.Get("If-None-Match")
	if condition := mustExist + mustBeNew; condition != "" && condition != "*" {
		return invalid("a space has no ETag; If-None-Match: * only creates one, and If-Match: * only changes one")
	}
	change, err := a.readSpaceSettings(w, r)
	if err = cmp.Or(spaces.CheckName(name), err); err != nil {
		return err
	}
	status := http.StatusOK
	if mustExist == "" {
		if err = a.Spaces.Create(ctx, name, change); err == nil {
			status = http.StatusCreated
		} else if !problem.Is(err, problem.AlreadyExists) || mustBeNew != "" {
			return err
		}
	}
	if status == http.StatusOK {
		if err := a.changeSpace(ctx, name, change); err != nil {
			return err
		}
	}
	space, err := a.describeSpace(ctx, name)
	if err != nil {
		return err
	}
	if status == http.StatusCreated {
		w.Header().Set("Location", "/v1/spaces/"+name)
	}
	return a.reply(w, status, space)
}

func (a *api) changeSpace(ctx context.Context, name string, change broker.SettingsChange) error {
	err := a.Spaces.Change(ctx, name, change)
	if !errors.Is(err, spaces.ErrNotHere) || a.Holder == nil {
		return err
	}
	_, remoteErr := a.Holder(name).UpdateSpace(ctx, name, wireSpaceSettings(change))
	if refusal, ok := errors.AsType[*client.Problem](remoteErr); ok {
		return problem.New(problem.Code(refusal.Code), "%s", refusal.Detail)
	} else if remoteErr != nil {
		return err
	}
	return nil
}

func (a *api) readSpaceSettings(w http.ResponseWriter, r *http.Request) (change broker.SettingsChange, err error) {
	err = a.readFields(w, r, []string{"retain", "max_bytes", "max_subscriptions"}, func(f field) (err error) {
		value := new(int64)
		switch f.name {
		case "retain":
			var span time.Duration
			span, err = f.duration()
			change.RetainNanos, *value = value, int64(span)
		case "max_bytes":
			change.MaxBytes = value
			*value, err = f.size()
		case "max_subscriptions":
			var count int
			count, err = f.count()
			change.MaxSubscriptions, *value = value, int64(count)
		}
		if f.null() {
			*value = broker.Unset
		}
		return err
	})
	return change, err
}

func wireSpaceSettings(change broker.SettingsChange) (wire client.SpaceSettings) {
	given := func(name string, value *int64) *int64 {
		if value != nil && *value == broker.Unset {
			wire.Reset = append(wire.Reset, name)
			return nil
		}
		return value
	}
	if nanos := given("retain", change.RetainNanos); nanos != nil {
		wire.Retain = publication.FormatDuration(time.Duration(*nanos))
	}
	wire.MaxBytes = given("max_bytes", change.MaxBytes)
	wire.MaxSubscriptions = given("max_subscriptions", change.MaxSubscriptions)
	return wire
}
