package store

import (
	"crypto/tls"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
)

// JetStream takes in any server that can connect, and a cluster that an earlier
// release may still be part of has to stay at three. So the handshake decides:
// a member that was given more peers than three asks for this protocol, and
// drops a connection whose other end does not grant it.
const grownProtocol = "tidings-grown"

var errUpgradePending = errors.New("a cluster takes a fourth member only once its three have all been upgraded")

// ErrRemoved stops a member that has been removed from its cluster.
var ErrRemoved = errors.New("this member was removed from the cluster; to join again, empty its folder")

func guardGrowth(config *tls.Config, grown bool, admitsMembers func() bool) {
	refusing, granting := config.Clone(), config.Clone()
	granting.NextProtos = []string{grownProtocol}
	config.GetConfigForClient = func(*tls.ClientHelloInfo) (*tls.Config, error) {
		if admitsMembers() {
			return granting, nil
		}
		return refusing, nil
	}
	if !grown {
		return
	}
	config.NextProtos = granting.NextProtos
	config.VerifyConnection = func(state tls.ConnectionState) error {
		if state.NegotiatedProtocol != grownProtocol || !admitsMembers() {
			return errUpgradePending
		}
		return nil
	}
}

// prepareMember runs before the server starts.
func (s *Store) prepareMember() error {
	if s.has(removedFile) {
		return fmt.Errorf("%s: %w", s.dir, ErrRemoved)
	}
	s.mayGrow.Store(s.has(mayGrowFile))
	if s.listedPeers > ClusterSize && !s.has(serverFolder) { // it will never meet an earlier release
		return s.AllowGrowth()
	}
	return nil
}

// AllowGrowth records that no earlier release can be a member any more, so the
// cluster may have more members and spaces.
func (s *Store) AllowGrowth() error {
	if s.node == "" || s.mayGrow.Load() {
		return nil
	}
	if err := WriteFile(filepath.Join(s.dir, mayGrowFile), strings.NewReader("")); err != nil {
		return err
	}
	s.mayGrow.Store(true)
	return nil
}

// MayGrow reports whether there may be more spaces than default, and more members than three.
func (s *Store) MayGrow() bool { return s.node == "" || s.mayGrow.Load() || s.DefaultIsElsewhere() }

// admitsMembers is true of an empty folder too, which the members that hold the journal must be able to fill.
func (s *Store) admitsMembers() bool { return s.mayGrow.Load() || !s.HasStream(DefaultStream) }
