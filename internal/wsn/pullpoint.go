package wsn

import (
	"crypto/sha256"
	"fmt"

	"github.com/tidings/tidings/internal/broker"
	"github.com/tidings/tidings/internal/problem"
	"github.com/tidings/tidings/internal/subscription"
)

// A pull point's name is also that of its inbox.
const pullPointPrefix = "pullpoint-"

func (s *service) createPullPoint(q *request) (markup, error) {
	name := newName(pullPointPrefix)
	err := s.broker.PutResource(q.Context(), broker.PullPoint, name, broker.Resource{Value: dateTime(present())})
	return reference("wsnt:PullPoint", atPullPoint.address(q.base, name)), err
}

func (s *service) destroyPullPoint(q *request) (markup, error) {
	if _, err := s.resource(q); err != nil {
		return "", err
	}
	if err := s.broker.Delete(q.Context(), q.name); err != nil && !problem.Is(err, problem.NotFound) {
		return "", err
	}
	return s.destroyResource(q)
}

// Only a match can enter an inbox. So a message sent straight to a pull point
// is published, with its content in the origin alone and a stub as its data,
// and a subscription with the pull point's name selects the stub.

func directKey(pullPoint string) string {
	return fmt.Sprintf("%.16x", sha256.Sum256([]byte(pullPoint)))
}

func directStub(pullPoint string) []byte {
	return fmt.Appendf(nil, `{"pull_point":%q}`, directKey(pullPoint))
}

// openDirect makes that subscription, at the first such message.
func (s *service) openDirect(q *request) error {
	stubs := subscription.Filter{Text: "[pull_point, eq, '" + directKey(q.name) + "']", Guard: guardDirect}
	found, err := s.broker.OpenPullPoint(q.Context(), q.name, stubs)
	if err == nil && !found {
		return unknownResource(q)
	}
	return err
}
