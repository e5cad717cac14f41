package rig

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"regexp"
	"strconv"
	"sync"
	"time"
)

const everyTick = "[class,eq,tick]"

// A Receiver is webhook endpoints on one port. It checks that each gets the
// numbered publications once, and in order.
type Receiver struct {
	*httptest.Server
	bodies sync.Pool

	mu   sync.Mutex
	next []sequence
	// sample is the first body that came.
	sample []byte
	// began is when the measurement did, and done is closed when nothing is owed.
	began time.Time
	owed  int
	done  chan struct{}
	err   error
}

// NewReceiver returns a receiver, which must be closed.
func NewReceiver(endpoints int) *Receiver {
	r := &Receiver{next: make([]sequence, endpoints), bodies: sync.Pool{New: func() any { return new(bytes.Buffer) }}}
	r.Server = httptest.NewServer(r)
	return r
}

func (r *Receiver) ServeHTTP(_ http.ResponseWriter, request *http.Request) {
	body := r.bodies.Get().(*bytes.Buffer)
	defer r.bodies.Put(body)
	body.Reset()
	_, err := body.ReadFrom(request.Body)
	endpoint, pathErr := strconv.Atoi(request.URL.Path[1:])

	r.mu.Lock()
	defer r.mu.Unlock()
	if r.began.IsZero() {
		r.began = time.Now()
	}
	if r.sample == nil {
		r.sample = bytes.Clone(body.Bytes())
	}
	if err = cmp.Or(err, pathErr); err == nil {
		_, err = r.next[endpoint].check(body.Bytes())
	}
	r.err = cmp.Or(r.err, err)
	if r.owed--; r.owed == 0 {
		close(r.done)
	}
}

// rate returns the requests a second while send makes each endpoint get so many.
// If began is zero, the time counts from the first of them.
func (r *Receiver) rate(each int, began time.Time, send func() error) (float64, error) {
	done := make(chan struct{})
	r.mu.Lock()
	clear(r.next)
	r.began, r.owed, r.done = began, each*len(r.next), done
	r.mu.Unlock()
	if err := send(); err != nil {
		return 0, err
	}
	select {
	case <-done:
	case <-time.After(5 * time.Minute):
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	for endpoint, got := range r.next {
		if int(got) != each {
			return 0, errors.Join(r.err, fmt.Errorf("endpoint %d got %d publications, not %d", endpoint, got, each))
		}
	}
	return float64(each*len(r.next)) / time.Since(r.began).Seconds(), r.err
}

// Subscribe gives each endpoint a subscription to every numbered publication.
func (r *Receiver) Subscribe(b *Broker) error {
	var lines []byte
	for i := range r.next {
		lines = fmt.Appendf(lines, `{"name":"s%d","filter":%q,"consumer":{"url":"%s/%d"}}`+"\n", i, everyTick, r.URL, i)
	}
	_, err := new(caller).call(http.MethodPost, b.URL+"/v1/subscriptions", jsonLines, lines)
	return err
}

// WebhookRate publishes a backlog, and returns the deliveries a second.
func (r *Receiver) WebhookRate(b *Broker, each int) (float64, error) {
	lines := numberedLines(0, each)
	return r.rate(each, time.Now(), func() error { return Publish(b.URL, lines) })
}

// PostRate is WebhookRate for a process that only posts, with the body of the
// first webhook that the receiver got.
func (r *Rig) PostRate(to *Receiver, each int) (float64, error) {
	binary, err := r.program("post")
	if err != nil {
		return 0, err
	}
	to.mu.Lock()
	body := string(to.sample)
	to.mu.Unlock()
	return to.rate(each, time.Time{}, func() error {
		said, err := exec.Command(binary, "-url", to.URL, "-body", body, "-mark", fmt.Sprintf("#%0*d", markBytes-1, 0),
			"-endpoints", strconv.Itoa(len(to.next)), "-each", strconv.Itoa(each)).CombinedOutput()
		if err != nil {
			return fmt.Errorf("post: %w: %s", err, said)
		}
		return nil
	})
}

var recordCount = regexp.MustCompile(`(?m)^tidings_journal_records_total (\S+)`)

// Records returns how many records the broker has written, each with one fsync.
func (b *Broker) Records() (float64, error) {
	metrics, err := new(caller).call(http.MethodGet, b.URL+"/metrics", "", nil)
	found := recordCount.FindSubmatch(metrics)
	if found == nil {
		return 0, errors.Join(err, errors.New("the broker does not count its records"))
	}
	return strconv.ParseFloat(string(found[1]), 64)
}
