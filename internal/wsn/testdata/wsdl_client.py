"""Drives a broker with a client that zeep generates from its WSDL. Usage: wsdl_client.py URL"""
import sys

import zeep
from lxml import etree

URL = sys.argv[1]
WSNT = "{http://docs.oasis-open.org/wsn/b-2}"


class OneDocument(zeep.Transport):
    def load(self, url):
        assert url == URL + "?wsdl", f"the WSDL needs {url}"
        return super().load(url)


transport = OneDocument(operation_timeout=60)
transport.session.trust_env = False
client = zeep.Client(URL + "?wsdl", transport=transport)


def value(name, *arguments, **fields):
    element = client.get_element(name)
    return zeep.xsd.AnyObject(element, element(*arguments, **fields))


def topics(expression):
    return [value(WSNT + "TopicExpression", expression)]


for soap in ("soap12", "soap11"):
    def at(port, reference):
        return client.create_service(f"{{urn:tidings:wsn}}{port}_{soap}", reference.Address._value_1)

    broker = client.bind("Tidings", "NotificationBroker_" + soap)
    reference = broker.CreatePullPoint().PullPoint
    policy = value("{urn:tidings:wsn}SubscriptionContinuityPolicy", Continuity="ExactlyOnce")
    created = broker.Subscribe(reference, {"_value_1": topics("closure")}, "PT1H", {"_value_1": [policy]})
    assert (created.TerminationTime - created.CurrentTime).total_seconds() == 3600
    pull_point, subscription = at("PullPoint", reference), at("SubscriptionManager", created.SubscriptionReference)

    subscription.UpdateResourceProperties({"_value_1": [value(WSNT + "Filter", topics("roads//."))]})
    assert "roads//." in str(subscription.GetResourceProperty(etree.QName(WSNT + "Filter")))
    payload = etree.fromstring('<report xmlns="urn:example:traffic"><city>Toronto</city></report>')
    broker.Notify([{"Topic": "roads/accident", "Message": {"_value_1": payload}}])
    (message,) = pull_point.GetMessages(10).NotificationMessage
    assert (message.Topic._value_1, message.Message._value_1[0].text) == ("roads/accident", "Toronto")
    assert broker.GetCurrentMessage("roads/accident")[0][0].text == "Toronto"

    assert subscription.Renew(zeep.xsd.Nil).TerminationTime is None
    subscription.PauseSubscription()
    subscription.ResumeSubscription()
    subscription.Unsubscribe()
    pull_point.DestroyPullPoint()
    at("PublisherRegistrationManager", broker.RegisterPublisher().PublisherRegistrationReference).DestroyRegistration()
    try:
        subscription.Unsubscribe()
        sys.exit("a second Unsubscribe succeeded")
    except zeep.exceptions.Fault as fault:
        assert etree.QName(fault.detail[0]).localname == "ResourceUnknownFault"
