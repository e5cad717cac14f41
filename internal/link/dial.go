package link

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"strings"
	"time"

	"github.com/tidings/tidings/internal/access"
	"github.com/tidings/tidings/internal/federation"
	"github.com/tidings/tidings/internal/link/socket"
	"github.com/tidings/tidings/internal/timing"
)

const (
	// The pause between rounds of a link's URLs doubles from firstPause to longestPause, which is
	// short so that a site that is back is soon heard. A refusal is less likely to pass.
	firstPause, longestPause, refusedPause = 50 * time.Millisecond, 2 * time.Second, 5 * time.Second
	// A connection that lasts steadyAfter starts the pauses afresh.
	steadyAfter = time.Second
)

// A dialler keeps a link connected, as long as its settings stay.
type dialler struct {
	runner   *Runner
	id       uint64
	name     string
	settings federation.Settings
	// stop ends the attempts. A connection goes on until its Session sees why, and has told the other end.
	stop context.CancelFunc
}

func (r *Runner) startDialling(k *federation.Link) *dialler {
	ctx, stop := context.WithCancel(r.ctx)
	d := &dialler{runner: r, id: k.ID, name: k.Name, settings: k.Settings, stop: stop}
	r.workers.Go(func() { d.run(ctx) })
	return d
}

func (l *liveLink) stopDialling() {
	if l.dialler != nil {
		l.dialler.stop()
	}
	l.dialler, l.failure = nil, nil
}

func urlsOf(list string) []string {
	urls := strings.Split(list, ",")
	for i := range urls {
		urls[i] = strings.TrimSpace(urls[i])
	}
	return urls
}

func (d *dialler) run(ctx context.Context) {
	r, urls, pause := d.runner, urlsOf(d.settings.URL), firstPause
	for attempt := 0; ctx.Err() == nil; attempt++ {
		url := urls[attempt%len(urls)]
		lasted, err := d.connect(ctx, url)
		if lasted >= steadyAfter {
			pause = firstPause
		}
		if isTurnedAway(err) && d.settings.Token == "" {
			err = fmt.Errorf("the link has no token, and needs one of the other side's, with the scope link: %w", err)
		}
		if len(urls) > 1 {
			err = fmt.Errorf("%s: %w", url, err)
		}
		endsRound := (attempt+1)%len(urls) == 0
		r.mu.Lock()
		if ctx.Err() == nil && (endsRound || lasted > 0 || isTurnedAway(err)) {
			r.noteFailure(d.name, r.live(d.id), err)
		}
		r.mu.Unlock()
		if !endsRound {
			continue
		}
		timing.Pause(ctx, pause/2+rand.N(pause/2)) // so that a hub's many links do not all return at once
		longest := longestPause
		if isTurnedAway(err) || d.isRefused(ctx) {
			longest = refusedPause
		}
		pause = min(2*pause, longest)
	}
}

func (d *dialler) isRefused(ctx context.Context) bool {
	v, _ := d.runner.view(ctx) // an empty view has no link
	k := v.Ledger.Link(d.id)
	return k != nil && k.State >= federation.Refused
}

// isTurnedAway reports whether the other end does not take the token.
func isTurnedAway(err error) bool {
	answer, ok := errors.AsType[*socket.StatusError](err)
	return ok && (answer.Status == http.StatusUnauthorized || answer.Status == http.StatusForbidden)
}

// connect makes one connection, and returns how long it lasted and why it ended.
func (d *dialler) connect(ctx context.Context, url string) (time.Duration, error) {
	r := d.runner
	conn, err := socket.Dialer{Connect: r.options.Rule.Dial, TLS: r.options.TLS}.Dial(ctx, url, d.settings.Token)
	if err != nil {
		return 0, err
	}
	c := r.newConnection(conn)
	c.dialler, c.session = d, federation.Dial(d.id)
	if d.settings.Send != "" {
		c.send, err = access.ParseFilter(d.settings.Send)
	}
	if err != nil {
		conn.End(err)
	}
	began := time.Now()
	err = c.serve(r.ctx)
	return max(time.Since(began), 1), err
}
