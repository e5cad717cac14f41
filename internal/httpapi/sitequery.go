package httpapi

import (
	"bytes"
	"context"
	"net/http"

	"github.com/tidings/tidings/internal/broker"
	"github.com/tidings/tidings/internal/limit"
	"github.com/tidings/tidings/internal/notification"
)

// querySites is watch with sites=all.
func (a *api) querySites(w http.ResponseWriter, r *http.Request, request broker.WatchRequest, progress bool) error {
	if sites := queryOf(r).Get("sites"); sites != "all" {
		return invalid(`"sites" must be all, not %.40q`, sites)
	}
	if a.queries == nil {
		return invalid("this server has no links")
	}
	if passed, err := a.toLeader(w, r); passed || err != nil {
		return err
	}
	query, err := a.queries.Open(r.Context(), request)
	if err != nil {
		return err
	}
	defer query.Close()
	s := &stream{api: a, w: w, watch: query.Watch, events: wantsEvents(r), progress: progress}
	return s.serve(r, request.Filter, query.Ended(), func(ctx context.Context) error {
		out := &queryOutput{stream: s, ctx: ctx, buffer: newBuffer()}
		defer recycle(out.buffer)
		err := query.Run(ctx, out)
		if out.gone || out.Flush() != nil {
			return nil
		}
		return err
	})
}

// A queryOutput writes a query of all sites to a stream.
type queryOutput struct {
	*stream
	ctx    context.Context
	buffer *bytes.Buffer
	// gone: a write has failed, so the client has left.
	gone bool
}

func (o *queryOutput) Send(n *notification.Notification, cursor []byte) error {
	o.buffer.Grow(n.Size() + 2*len(cursor))
	o.buffer.Write(o.end(o.encoder.AppendWatched(o.begin(o.buffer.AvailableBuffer(), cursor), n, cursor)))
	if n.Kind == notification.End {
		o.progress = false
	}
	if o.buffer.Len() < pieceBytes {
		return nil
	}
	return o.Flush()
}

func (o *queryOutput) Flush() (err error) {
	if o.buffer.Len() == 0 {
		err = o.sendHeartbeat()
	} else {
		limit.Replying(o.ctx, o.buffer.Len())
		err = limit.Gather(o.ctx, func() error { return o.send(o.buffer.Bytes()) })
		o.buffer.Reset()
	}
	if err == nil {
		err = o.reportProgress()
	}
	o.gone = err != nil
	return err
}
