package wsn

import (
	"slices"
	"strings"
)

// An operation is a row of the table from which requests are dispatched and
// the WSDL is written.
type operation struct {
	// Element is the request's; its reply's has "Response" added.
	Element string
	// port is the part of its actions between the OASIS host and its name.
	port    string
	targets []target
	// failure is the fault for whatever has no fault of its own.
	failure string
	// faults lists the further ones, for the WSDL.
	faults string
	// perform returns the content of the reply.
	perform func(*service, *request) (markup, error)
}

const (
	notifyElement = "wsnt:Notify"
	notifyAction  = oasis + "wsn/bw-2/NotificationConsumer/Notify"

	topicFaults = "wsnt:TopicExpressionDialectUnknown " + faultInvalidTopic
	writeFaults = faultInvalidProperty + " " + faultReadOnly + " " + faultInvalidChange
)

var (
	brokers       = []target{atBroker}
	subscriptions = []target{atSubscription}
	pullPoints    = []target{atPullPoint}
	resources     = []target{atSubscription, atBroker, atRegistration}
)

var operations = []operation{
	{notifyElement, "wsn/bw-2/NotificationConsumer", []target{atBroker, atPullPoint}, "", "", (*service).notify},
	{
		"wsnt:Subscribe", "wsn/bw-2/NotificationProducer", brokers, faultSubscribe,
		strings.Join([]string{topicFaults, faultInvalidFilter, faultInvalidContent, faultInvalidProducer, faultInitialTime, faultUnrecognizedPolicy, faultUnsupportedPolicy}, " "),
		(*service).subscribe,
	},
	{"wsnt:GetCurrentMessage", "wsn/bw-2/NotificationProducer", brokers, "", topicFaults + " " + faultManyTopics + " " + faultNoMessage, (*service).currentMessage},
	{"wsnt:CreatePullPoint", "wsn/bw-2/CreatePullPoint", brokers, "wsnt:UnableToCreatePullPoint", "", (*service).createPullPoint},
	{"br:RegisterPublisher", "wsn/brw-2/RegisterPublisher", brokers, faultRegistration, faultInvalidTopic + " " + faultInitialTime + " " + faultRejected, (*service).register},

	{"wsnt:Renew", "wsn/bw-2/SubscriptionManager", subscriptions, "", faultRenewalTime, (*service).renew},
	{"wsnt:Unsubscribe", "wsn/bw-2/SubscriptionManager", subscriptions, "wsnt:UnableToDestroySubscription", "", (*service).unsubscribe},
	{"wsnt:PauseSubscription", "wsn/bw-2/SubscriptionManager", subscriptions, "wsnt:PauseFailed", "", (*service).pause},
	{"wsnt:ResumeSubscription", "wsn/bw-2/SubscriptionManager", subscriptions, "wsnt:ResumeFailed", "", (*service).resume},
	{"rl:Destroy", "wsrf/rlw-2/ImmediateResourceTermination", subscriptions, "rl:ResourceNotDestroyed", "", (*service).unsubscribe},
	{"rl:SetTerminationTime", "wsrf/rlw-2/ScheduledResourceTermination", subscriptions, faultSetTime, "", (*service).setTerminationTime},

	{"wsnt:GetMessages", "wsn/bw-2/PullPoint", pullPoints, faultGetMessages, "", (*service).getMessages},
	{"wsnt:DestroyPullPoint", "wsn/bw-2/PullPoint", pullPoints, "wsnt:UnableToDestroyPullPoint", "", (*service).destroyPullPoint},
	{"br:DestroyRegistration", "wsn/brw-2/PublisherRegistrationManager", []target{atRegistration}, "br:ResourceNotDestroyed", "", (*service).destroyResource},

	{"rp:GetResourceProperty", "wsrf/rpw-2/GetResourceProperty", resources, faultUnavailable, faultInvalidProperty, (*service).getProperty},
	{"rp:GetMultipleResourceProperties", "wsrf/rpw-2/GetMultipleResourceProperties", resources, faultUnavailable, faultInvalidProperty, (*service).getProperties},
	{"rp:SetResourceProperties", "wsrf/rpw-2/SetResourceProperties", resources, "rp:SetResourcePropertyRequestFailed", writeFaults, modifier("Insert", "Update", "Delete")},
	{"rp:UpdateResourceProperties", "wsrf/rpw-2/UpdateResourceProperties", resources, "rp:UpdateResourcePropertiesRequestFailed", writeFaults, modifier("Update")},
	{"rp:InsertResourceProperties", "wsrf/rpw-2/InsertResourceProperties", resources, "rp:InsertResourcePropertiesRequestFailed", writeFaults, modifier("Insert")},
	{"rp:DeleteResourceProperties", "wsrf/rpw-2/DeleteResourceProperties", resources, "rp:DeleteResourcePropertiesRequestFailed", writeFaults, modifier("Delete")},
}

// Name is the operation's in the WSDL.
func (op operation) Name() string { return localPart(op.Element) }

func localPart(name string) string { return name[strings.IndexByte(name, ':')+1:] }

// OneWay reports whether there is no reply.
func (op operation) OneWay() bool { return op.Element == notifyElement }

// Action returns the action of the "Request" or the "Response".
func (op operation) Action(direction string) string {
	if op.OneWay() {
		return notifyAction
	}
	return oasis + op.port + "/" + op.Name() + direction
}

// Faults lists the faults that the operation declares.
func (op operation) Faults() []string {
	if op.OneWay() {
		return nil
	}
	return strings.Fields(faultUnknownResource + " " + op.failure + " " + op.faults)
}

// replyAction mirrors the request's, since specifications disagree on port names.
func (op operation) replyAction(requested string) string {
	if strings.HasPrefix(requested, oasis) && strings.HasSuffix(requested, "/"+op.Name()+"Request") {
		return strings.TrimSuffix(requested, "Request") + "Response"
	}
	return op.Action("Response")
}

// report makes a fault one that the operation may raise.
func (op operation) report(f *fault) *fault {
	if op.faults == writeFaults {
		return changeFailure(f, op.failure)
	}
	return f
}

// operation goes by the Body's element, because clients omit or invent actions.
func (q *request) operation() (operation, error) {
	element := written(q.body.Name)
	if q.sendsRaw() {
		element = notifyElement
	}
	i := slices.IndexFunc(operations, func(op operation) bool { return op.Element == element })
	if i < 0 {
		return operation{}, refuse("", "%.200s is not an operation of this broker; GET /wsn?wsdl lists them, and a payload travels in wsnt:Notify", q.body.Name)
	}
	op := operations[i]
	if !slices.Contains(op.targets, q.target) {
		where := string(op.targets[0])
		if op.targets[0] != atBroker {
			where += "NAME, the address in the reference that the broker returned"
		}
		return op, refuse(faultUnknownResource, "nothing at %.200q takes %s; send it to %s", q.URL.Path, op.Name(), where)
	}
	return op, nil
}

// sendsRaw reports whether the Body is a bare payload for a pull point. An
// operation that is not offered, such as ONVIF's PullMessages, is not one.
func (q *request) sendsRaw() bool {
	return q.target == atPullPoint && !strings.HasPrefix(q.body.Space, oasis+"wsn/") && !strings.HasPrefix(q.body.Space, oasis+"wsrf/") &&
		!strings.HasPrefix(q.body.Space, "http://www.onvif.org/ver10/events/wsdl")
}
