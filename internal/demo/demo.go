// Package demo is a narrated tour of a throw-away broker. Each stop works out
// for itself what the broker should answer, and fails if it does not.
package demo

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"os"
	"path/filepath"
	"time"

	"github.com/tidings/tidings/client"
	"github.com/tidings/tidings/internal/broker"
	"github.com/tidings/tidings/internal/server"
)

// A Voice says what kind of line the tour is telling.
type Voice int

// The voices.
const (
	// Heading opens a stop.
	Heading Voice = iota
	// Story says what is being done.
	Story
	// Filter is the text of a filter.
	Filter
	// Match is something that the broker delivered.
	Match
	// Verdict closes a stop, whose checks have passed.
	Verdict
)

// A Narrator is told each line, from one goroutine.
type Narrator func(voice Voice, line string)

// patience ends a stop that waits for something that never comes.
const patience = time.Minute

type tour struct {
	*client.Client
	// dir holds the folders of all the tour's brokers, and url is this one's.
	dir, url string
	narrator Narrator
	random   *rand.Rand
	// reports holds every traffic report published before the load begins.
	reports []report
}

// Run gives the tour, and leaves nothing behind.
func Run(ctx context.Context, narrator Narrator) (err error) {
	dir, err := os.MkdirTemp("", "tidings-demo-")
	if err != nil {
		return fmt.Errorf("make a folder for the broker: %w", err)
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	first := &tour{dir: dir, narrator: narrator, random: rand.New(rand.NewPCG(1, 2))}
	s, t, err := first.startSite(ctx, homeSite)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, s.Close()) }()
	t.say(Story, "A throw-away broker is running at %s. All that follows really happens on it.", s.URL())
	return t.visitAll(ctx)
}

const homeSite = "centre"

// startSite starts a broker, and returns the tour as it goes on there.
func (t *tour) startSite(ctx context.Context, name string) (*server.Server, *tour, error) {
	s, err := server.Start(ctx, server.Options{
		Broker: broker.Options{Dir: filepath.Join(t.dir, name), Site: name}, Listen: "127.0.0.1:0", Logger: slog.New(slog.DiscardHandler),
	})
	if err != nil {
		return nil, nil, fmt.Errorf("start the broker: %w", err)
	}
	there := &tour{dir: t.dir, url: s.URL(), narrator: t.narrator, random: t.random}
	if there.Client, err = client.New(s.URL()); err != nil {
		return nil, nil, errors.Join(err, s.Close())
	}
	return s, there, nil
}

func (t *tour) visitAll(ctx context.Context) error {
	for i, stop := range []struct {
		title string
		visit func(context.Context) error
	}{
		{"Subscribe by content", t.contentFilter},
		{"Notice what does not happen", t.unpaidOrder},
		{"Go from the past into the present", t.pastIntoLive},
		{"Change a filter under load", t.changeUnderLoad},
		{"Subscribe across a cut", t.acrossACut},
	} {
		t.say(Heading, "%d. %s", i+1, stop.title)
		limited, cancel := context.WithTimeout(ctx, patience)
		err := stop.visit(limited)
		cancel()
		if err != nil {
			return fmt.Errorf("%s: %w", stop.title, err)
		}
	}
	return nil
}

func (t *tour) say(voice Voice, format string, args ...any) {
	t.narrator(voice, fmt.Sprintf(format, args...))
}

func (t *tour) subscribe(ctx context.Context, name, filter string) error {
	t.say(Filter, "%s", filter)
	_, err := t.Create(ctx, client.Definition{Name: name, Filter: filter})
	return err
}

// show tells the first publication of each match.
func (t *tour) show(matches ...client.Notification) {
	for _, n := range matches {
		t.say(Match, "@%-5d %s", n.Publications[0].Position, n.Publications[0].Data)
	}
}

// collect pulls and acknowledges matches, until the inbox is empty after
// complete has said that no more are to come.
func (t *tour) collect(ctx context.Context, inbox string, complete func(got int) bool) (matches []client.Notification, err error) {
	request := client.PullRequest{Max: 10_000}
	for {
		last := complete(len(matches))
		if request.Wait = 0; !last {
			request.Wait = client.Duration(100 * time.Millisecond)
		}
		pulled, err := t.Pull(ctx, inbox, request)
		if err != nil {
			return nil, err
		}
		for _, n := range pulled.Notifications {
			if n.Kind == client.Match {
				matches = append(matches, n)
			}
		}
		if request.Ack = pulled.Receipt; last && pulled.CaughtUp && pulled.Receipt == "" {
			return matches, nil
		}
	}
}
