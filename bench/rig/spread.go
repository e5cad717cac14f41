package rig

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"strconv"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tidings/tidings/bench/workload"
)

// A Spread is a fixed amount of work, divided evenly among spaces. Its clients
// know nothing of placement: each request goes to the next member in turn.
type Spread struct {
	// Every space has all of the workload's subscriptions.
	Workload *workload.Workload
	Spaces   int
	// Each space gets Calls requests of PerCall events, one every Pace.
	Calls, PerCall int
	Pace           time.Duration
}

func spaceName(i int) string { return fmt.Sprint("s", i) }

func spaceURL(b *Broker, i int) string { return b.URL + "/spaces/" + spaceName(i) }

// Prepare makes the spaces and their subscriptions.
func (s Spread) Prepare(members []*Broker) error {
	var c caller
	for i := range s.Spaces {
		// A new cluster takes a moment to agree that it may have spaces.
		err := retry(func() error {
			_, err := c.call(http.MethodPut, members[0].URL+"/v1/spaces/"+spaceName(i), "application/json", []byte("{}"))
			return err
		})
		if err != nil {
			return err
		}
	}
	for i := range s.Spaces {
		for _, b := range members {
			err := retry(func() error {
				_, err := c.call(http.MethodGet, spaceURL(b, i)+"/readyz", "", nil)
				return err
			})
			if err != nil {
				return err
			}
		}
		if _, err := Subscribe(spaceURL(members[i%len(members)], i), s.Workload); err != nil {
			return err
		}
	}
	return nil
}

func retry(try func() error) error {
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(100 * time.Millisecond) {
		if err := try(); err == nil || time.Now().After(deadline) {
			return err
		}
	}
}

// Run returns the CPU time that each member spent until all was acknowledged.
// It fails unless every space gave exactly the expected number of notifications.
func (s Spread) Run(members []*Broker) ([]time.Duration, error) {
	before, err := cpuTimes(members)
	if err != nil {
		return nil, err
	}
	var spaces errgroup.Group
	requests, began := Load{Workload: s.Workload, PerCall: s.PerCall}.requests(), time.Now()
	for i := range s.Spaces {
		spaces.Go(func() error {
			return s.runSpace(members, i, requests, began.Add(s.Pace*time.Duration(i)/time.Duration(s.Spaces)))
		})
	}
	err = spaces.Wait()
	spent, readErr := cpuTimes(members)
	for i := range spent {
		spent[i] -= before[i]
	}
	return spent, errors.Join(err, readErr)
}

func (s Spread) runSpace(members []*Broker, space int, requests []request, began time.Time) (err error) {
	var (
		consumers errgroup.Group
		received  atomic.Uint64
		owed      uint64
		c         caller
	)
	publishing, published := context.WithCancel(context.Background())
	for i := range inboxes {
		url := fmt.Sprintf("%s/v1/inboxes/in%d/pull", spaceURL(members[(space*inboxes+i)%len(members)], space), i)
		consumers.Go(func() error { return consume(publishing, url, "1s", &received) })
	}
	for call := 0; call < s.Calls && err == nil; call++ {
		time.Sleep(time.Until(began.Add(time.Duration(call) * s.Pace)))
		r := requests[call%len(requests)]
		owed += r.matches
		err = c.publish(spaceURL(members[(space+call)%len(members)], space), r.body)
	}
	published()
	if err = errors.Join(err, consumers.Wait()); err == nil && received.Load() != owed {
		err = fmt.Errorf("the space %s gave %d notifications, not %d", spaceName(space), received.Load(), owed)
	}
	return err
}

// cpuTimes returns each process's user and system time so far. It needs /proc.
func cpuTimes(brokers []*Broker) ([]time.Duration, error) {
	const userField, systemField, tick = 11, 12, 10 * time.Millisecond // the fields count from after the name
	times := make([]time.Duration, len(brokers))
	for i, b := range brokers {
		stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", b.command.Process.Pid))
		if err != nil {
			return nil, err
		}
		for _, field := range bytes.Fields(stat[bytes.LastIndexByte(stat, ')')+1:])[userField : systemField+1] {
			ticks, err := strconv.Atoi(string(field))
			if err != nil {
				return nil, err
			}
			times[i] += time.Duration(ticks) * tick
		}
	}
	return times, nil
}
