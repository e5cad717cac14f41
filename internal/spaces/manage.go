package spaces

import (
	"context"
	"errors"
	"time"

	"github.com/tidings/tidings/internal/access"
	"github.com/tidings/tidings/internal/broker"
	"github.com/tidings/tidings/internal/journal"
	"github.com/tidings/tidings/internal/problem"
)

const (
	// catalogTimeout bounds a question to the other members, and changeTimeout a change.
	catalogTimeout = 3 * time.Second
	changeTimeout  = 15 * time.Second
)

// An Info describes a space, as this node sees it. It has only a Name if State is "",
// which means that the space is on other members.
type Info struct {
	Name  string
	State State
	// Failure is set if State is Failed or Unavailable, and the rest if it is Serving.
	Failure                                       error
	Settings                                      broker.Settings
	Stats                                         broker.Stats
	PublicationsPerSecond, NotificationsPerSecond float64
	// Placement is empty outside a cluster.
	journal.Placement
}

// CheckName refuses what cannot name a space.
func CheckName(name string) error { return journal.CheckSpaceName(name) }

func errMissing(name string) error {
	return problem.New(problem.NotFound, "there is no space named %.80q", name)
}

func (s *Supervisor) checkExists(ctx context.Context, name string) error {
	ctx, cancel := context.WithTimeout(ctx, catalogTimeout)
	defer cancel()
	exists, err := journal.Exists(ctx, s.store, name)
	if err == nil && !exists {
		return errMissing(name)
	}
	return err
}

// Names returns those of all spaces, in order. Like all that manages spaces, it takes the operator.
func (s *Supervisor) Names(ctx context.Context) ([]string, error) {
	if err := access.RequireOperator(ctx); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, catalogTimeout)
	defer cancel()
	return journal.Spaces(ctx, s.store)
}

// Describe returns a space's settings and figures, as of every change that has been answered.
func (s *Supervisor) Describe(ctx context.Context, name string) (Info, error) {
	if err := access.RequireOperator(ctx); err != nil {
		return Info{}, err
	}
	info, sp := Info{Name: name}, s.find(name)
	if sp == nil || sp.lifetime.Err() != nil {
		return info, s.checkExists(ctx, name)
	}
	o := sp.enter()
	if o == nil {
		if info.State, info.Failure = sp.status(); info.State == Serving { // it has opened meanwhile
			info.State = Opening
		}
		return info, nil
	}
	defer o.leave()
	ctx, cancel := context.WithTimeout(ctx, catalogTimeout)
	defer cancel()
	if err := o.broker.Ready(ctx); err != nil {
		info.State, info.Failure = Unavailable, err
		return info, nil
	}
	info.State, info.Settings, info.Stats = Serving, o.broker.Settings(), o.broker.Stats()
	info.PublicationsPerSecond, info.NotificationsPerSecond = o.rates.perSecond(info.Stats)
	if s.clustered() {
		info.Placement, _ = journal.Locate(ctx, s.store, name) // the rest is worth having during an election
	}
	return info, nil
}

// Create makes a space with its settings, and waits for it to open if it is held here.
// A name that is taken is problem.AlreadyExists.
func (s *Supervisor) Create(ctx context.Context, name string, settings broker.SettingsChange) error {
	if err := access.RequireOperator(ctx); err != nil {
		return err
	}
	if err := CheckName(name); err != nil {
		return err
	}
	// A caller that hangs up must not leave the work half done.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), changeTimeout)
	defer cancel()
	s.awaitDeletion(ctx, name)
	if err := journal.Create(ctx, s.store, name, settings.Note()); errors.Is(err, journal.ErrExists) {
		return problem.New(problem.AlreadyExists, "a space named %q exists already", name)
	} else if err != nil {
		return err
	}
	s.options.Logger.Info("made a space", "space", name)
	s.reconcile()
	if sp := s.find(name); sp != nil {
		sp.awaitOpening(ctx)
	}
	return nil
}

// ErrNotHere is in the chain of Change's error if another member may be able to make the change.
var ErrNotHere = errors.New("not open on this node")

// Change changes the settings of a space that is open here.
func (s *Supervisor) Change(ctx context.Context, name string, change broker.SettingsChange) error {
	if err := access.RequireOperator(ctx); err != nil {
		return err
	}
	if sp := s.find(name); sp != nil {
		opening, cancel := context.WithTimeout(ctx, catalogTimeout)
		defer cancel()
		sp.awaitOpening(opening)
		if o := sp.enter(); o != nil {
			defer o.leave()
			return o.broker.ChangeSettings(ctx, change)
		}
	}
	why := *problem.From(s.WhyClosed(ctx, name))
	if why.Code == problem.Unavailable {
		why.Cause = ErrNotHere
	}
	return &why
}

// Delete removes a space and its data, even if it has failed.
func (s *Supervisor) Delete(ctx context.Context, name string) error {
	if err := access.RequireOperator(ctx); err != nil {
		return err
	}
	if name == Default {
		return problem.New(problem.InvalidRequest, "the space %q cannot be deleted", Default)
	}
	if err := s.checkExists(ctx, name); err != nil {
		return err
	}
	sp, finish := s.beginDeletion(name)
	defer finish()
	if sp != nil {
		sp.stop()
		<-sp.done
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), changeTimeout)
	defer cancel()
	if err := journal.Remove(ctx, s.store, name); errors.Is(err, journal.ErrNoSpace) {
		return errMissing(name)
	} else if err != nil {
		return err
	}
	s.options.Logger.Info("deleted a space", "space", name)
	return nil
}

// beginDeletion keeps a name from being opened until finish, which opens it again if it is still held.
func (s *Supervisor) beginDeletion(name string) (sp *space, finish func()) {
	for {
		s.awaitDeletion(context.Background(), name)
		s.mu.Lock()
		if s.deleting[name] == nil {
			break
		}
		s.mu.Unlock()
	}
	defer s.mu.Unlock()
	over := make(chan struct{})
	s.deleting[name] = over
	return s.held[name], func() {
		s.reconciling.Lock() // so that no look at the store from before the deletion counts after it
		s.mu.Lock()
		delete(s.deleting, name)
		s.mu.Unlock()
		s.reconciling.Unlock()
		close(over)
		s.reconcile()
	}
}

func (s *Supervisor) awaitDeletion(ctx context.Context, name string) {
	s.mu.RLock()
	over := s.deleting[name]
	s.mu.RUnlock()
	if over != nil {
		select {
		case <-over:
		case <-ctx.Done():
		}
	}
}
