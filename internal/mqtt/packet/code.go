package packet

import (
	"errors"
	"fmt"
)

// A Code is one of MQTT 5's reason codes. Packets of 3.1.1 are written with the nearest that it has.
type Code uint8

// The codes. In SUBACK, those from 0 to 2 are the QoS that is granted.
const (
	Success                     Code = 0x00
	GrantedQoS1                 Code = 0x01
	GrantedQoS2                 Code = 0x02
	DisconnectWithWill          Code = 0x04
	NoMatchingSubscribers       Code = 0x10
	NoSubscriptionExisted       Code = 0x11
	ContinueAuthentication      Code = 0x18
	Reauthenticate              Code = 0x19
	UnspecifiedError            Code = 0x80
	MalformedPacket             Code = 0x81
	ProtocolError               Code = 0x82
	ImplementationError         Code = 0x83
	UnsupportedVersion          Code = 0x84
	ClientIDNotValid            Code = 0x85
	BadUsernameOrPassword       Code = 0x86
	NotAuthorized               Code = 0x87
	ServerUnavailable           Code = 0x88
	ServerBusy                  Code = 0x89
	Banned                      Code = 0x8A
	ServerShuttingDown          Code = 0x8B
	BadAuthenticationMethod     Code = 0x8C
	KeepAliveTimeout            Code = 0x8D
	SessionTakenOver            Code = 0x8E
	TopicFilterInvalid          Code = 0x8F
	TopicNameInvalid            Code = 0x90
	PacketIDInUse               Code = 0x91
	PacketIDNotFound            Code = 0x92
	ReceiveMaximumExceeded      Code = 0x93
	TopicAliasInvalid           Code = 0x94
	PacketTooLarge              Code = 0x95
	MessageRateTooHigh          Code = 0x96
	QuotaExceeded               Code = 0x97
	AdministrativeAction        Code = 0x98
	PayloadFormatInvalid        Code = 0x99
	RetainNotSupported          Code = 0x9A
	QoSNotSupported             Code = 0x9B
	UseAnotherServer            Code = 0x9C
	ServerMoved                 Code = 0x9D
	SharedNotSupported          Code = 0x9E
	ConnectionRateExceeded      Code = 0x9F
	MaximumConnectTime          Code = 0xA0
	SubscriptionIDsNotSupported Code = 0xA1
	WildcardsNotSupported       Code = 0xA2
)

// Failed reports whether the code is that of a failure.
func (c Code) Failed() bool { return c >= UnspecifiedError }

// String returns the code as the standard writes it, such as 0x87.
func (c Code) String() string { return fmt.Sprintf("0x%02X", uint8(c)) }

// codesOf lists the codes that each type of packet may carry.
var codesOf = [16]string{
	TypeConnack:    "\x00\x80\x81\x82\x83\x84\x85\x86\x87\x88\x89\x8A\x8C\x90\x95\x97\x99\x9A\x9B\x9C\x9D\x9F",
	TypePuback:     "\x00\x10\x80\x83\x87\x90\x91\x97\x99",
	TypePubrec:     "\x00\x10\x80\x83\x87\x90\x91\x97\x99",
	TypePubrel:     "\x00\x92",
	TypePubcomp:    "\x00\x92",
	TypeSuback:     "\x00\x01\x02\x80\x83\x87\x8F\x91\x97\x9E\xA1\xA2",
	TypeUnsuback:   "\x00\x11\x80\x83\x87\x8F\x91",
	TypeDisconnect: "\x00\x04\x80\x81\x82\x83\x87\x89\x8B\x8C\x8D\x8E\x8F\x90\x93\x94\x95\x96\x97\x98\x99\x9A\x9B\x9C\x9D\x9E\x9F\xA0\xA1\xA2",
	TypeAuth:       "\x00\x18\x19",
}

// in returns c if a packet of type t may carry it, and otherwise the plainest code of
// its kind. A strict client would drop the connection over a code that is out of place.
func (c Code) in(t Type) Code {
	for i := range len(codesOf[t]) {
		if codesOf[t][i] == byte(c) {
			return c
		}
	}
	if c.Failed() {
		return UnspecifiedError
	}
	return Success
}

// connectCodes311 has the meaning of each of 3.1.1's return codes.
var connectCodes311 = []Code{Success, UnsupportedVersion, ClientIDNotValid, ServerUnavailable, BadUsernameOrPassword, NotAuthorized}

// An Error is a breach of the protocol, or a refusal, with the code that tells the peer of it.
type Error struct {
	Code   Code
	Reason string
}

// Errorf returns an *Error.
func Errorf(code Code, format string, args ...any) error {
	return &Error{code, fmt.Sprintf(format, args...)}
}

func (e *Error) Error() string { return e.Reason }

// CodeOf returns the code of the *Error in err, or else UnspecifiedError.
func CodeOf(err error) Code {
	if e, ok := errors.AsType[*Error](err); ok {
		return e.Code
	}
	return UnspecifiedError
}
