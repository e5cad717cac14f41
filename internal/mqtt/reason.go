package mqtt

import (
	"context"
	"errors"

	"github.com/tidings/tidings/internal/mqtt/packet"
	"github.com/tidings/tidings/internal/problem"
	"github.com/tidings/tidings/internal/publication"
	"github.com/tidings/tidings/internal/session"
)

// Why the broker ends a connection that has broken no rule.
var (
	errStopping  = packet.Errorf(packet.ServerShuttingDown, "the broker is stopping")
	errNotLeader = packet.Errorf(packet.ServerBusy, "this member does not lead the space now; connect again")
	errTakenOver = packet.Errorf(packet.SessionTakenOver, "another connection has the same client id")
	errSilent    = packet.Errorf(packet.KeepAliveTimeout, "nothing came for one and a half times the keep-alive")
	errStalled   = packet.Errorf(packet.QuotaExceeded, "the client has stopped reading")
)

// Why a connection ends with nothing to tell the client.
var (
	errDisconnected = errors.New("the client sent DISCONNECT")
	errGone         = errors.New("the connection was lost")
)

// reasonCode returns the code for an error in DISCONNECT.
func reasonCode(err error) packet.Code {
	if breach := new(*packet.Error); errors.As(err, breach) {
		return (*breach).Code
	}
	switch {
	case errors.Is(err, context.Canceled):
		return packet.ServerShuttingDown
	case errors.Is(err, session.ErrStale):
		return packet.SessionTakenOver
	case errors.Is(err, publication.ErrTooLarge):
		return packet.PacketTooLarge
	}
	switch problem.From(err).Code {
	case problem.Unauthorized, problem.Forbidden:
		return packet.NotAuthorized
	case problem.TooLarge:
		return packet.PacketTooLarge
	case problem.LimitReached, problem.StorageFull:
		return packet.QuotaExceeded
	case problem.Unavailable, problem.UpgradePending:
		return packet.ServerBusy
	}
	return packet.UnspecifiedError
}

// connackCode is reasonCode for CONNACK, which has other codes for some causes.
func connackCode(err error) packet.Code {
	switch code := reasonCode(err); {
	case problem.Is(err, problem.Unauthorized):
		return packet.BadUsernameOrPassword
	case code == packet.ServerBusy, code == packet.ServerShuttingDown, code == packet.SessionTakenOver:
		return packet.ServerUnavailable
	default:
		return code
	}
}

// ackCode is reasonCode for PUBACK and PUBREC, which have few.
func ackCode(err error) packet.Code {
	switch code := reasonCode(err); code {
	case packet.NotAuthorized, packet.QuotaExceeded:
		return code
	case packet.PacketTooLarge, packet.ServerBusy:
		return packet.QuotaExceeded
	default:
		return packet.UnspecifiedError
	}
}

// reasonText returns an error's text if a packet with it fits a client's limit, which is 0 for none.
func reasonText(err error, maxPacketBytes uint32) string {
	const restBytes = 16
	if text := err.Error(); maxPacketBytes == 0 || int64(len(text)+restBytes) <= int64(maxPacketBytes) {
		return text
	}
	return ""
}

// isBrokersFault reports whether a connection ended because this member cannot serve it now.
// Its client is then expected back, as after a crash.
func isBrokersFault(cause error) bool {
	return errors.Is(cause, errStopping) || errors.Is(cause, errNotLeader) ||
		errors.Is(cause, context.Canceled) || problem.Is(cause, problem.Unavailable)
}
