package state

import (
	"slices"
	"sort"

	"github.com/tidings/tidings/internal/entry"
	"github.com/tidings/tidings/internal/notification"
	"github.com/tidings/tidings/internal/problem"
)

// Past either bound, a subscription's new dead letter pushes out its oldest,
// and the subscription counts that.
const (
	MaxDeadLetters     = 100_000 // for each subscription
	MaxDeadLetterBytes = 256 << 20
)

func (s *State) bury(e *entry.Bury) {
	sub := s.byNumber[e.Run.Number]
	if sub == nil || sub.epoch != e.Run.Epoch || sub.claim != nil || e.Run.First != sub.acked+1 || !sub.outOfAttempts() {
		return
	}
	s.preserve(sub)
	t := sub.trouble
	letter := *e.Letter
	letter.Attempt, letter.Error = sub.attempts(e.Run.First), t.lastError
	s.acknowledge(sub, e.Run.Last)
	letter.Subscription, letter.SubscriptionID = "", "" // as a snapshot would leave it
	t.letters = append(t.letters, &letter)
	s.countLetters(t.letters[len(t.letters)-1:], +1)
	for len(t.letters) > MaxDeadLetters || len(t.letters) > 0 && s.stats.DeadLetterBytes > MaxDeadLetterBytes {
		s.dropLetters(t, 1)
		t.lettersDropped++
	}
	s.refresh(sub)
}

func (s *State) dropLetters(t *trouble, oldest int) {
	s.countLetters(t.letters[:oldest], -1)
	clear(t.letters[:oldest])
	t.letters = t.letters[oldest:]
}

func (s *State) countLetters(letters []*notification.Notification, sign int) {
	for _, letter := range letters {
		s.stats.DeadLetters += sign
		s.stats.DeadLetterBytes += sign * letter.Size()
	}
}

func (s *State) redrive(e *entry.Redrive) (int, error) {
	sub, err := s.find(e.Number)
	if err != nil {
		return 0, err
	}
	chosen := map[uint64]bool{}
	for _, seq := range e.Seqs {
		if found := sub.lettersAfter(seq - 1); len(found) == 0 || found[0].Seq != seq {
			return 0, problem.New(problem.NotFound, "%q has no dead letter with seq %d", sub.name, seq)
		}
		chosen[seq] = true
	}
	if sub.trouble == nil || len(sub.trouble.letters) == 0 {
		return 0, nil
	}
	var letters []*notification.Notification
	sub.trouble.letters = slices.DeleteFunc(sub.trouble.letters, func(letter *notification.Notification) bool {
		goes := len(chosen) == 0 || chosen[letter.Seq]
		if goes {
			letters = append(letters, letter)
		}
		return goes
	})
	s.countLetters(letters, -1)
	s.addMark(sub, mark{kind: markRedrive, letters: letters})
	s.refresh(sub)
	return len(letters), nil
}

func (sub *sub) lettersAfter(seq uint64) []*notification.Notification {
	if sub.trouble == nil {
		return nil
	}
	letters := sub.trouble.letters
	return letters[sort.Search(len(letters), func(i int) bool { return letters[i].Seq > seq }):]
}

// DeadLetters returns a page of a subscription's dead letters, by seq.
func (s *State) DeadLetters(number, after uint64, limit, maxBytes int) (page []notification.Notification, more bool) {
	sub := s.byNumber[number]
	if sub == nil {
		return nil, false
	}
	id := sub.id()
	for _, letter := range sub.lettersAfter(after) {
		if len(page) == limit || maxBytes <= 0 {
			return page, true
		}
		maxBytes -= letter.Size()
		page = append(page, *letter)
		page[len(page)-1].Subscription, page[len(page)-1].SubscriptionID = sub.name, id
	}
	return page, false
}
