// Drives a broker with the clients that npm's soap makes from its WSDL. The argument is the URL of /wsn.
import assert from "node:assert/strict";
import soap from "soap";

const url = process.argv[1];
const topics = (expression) => ({ $xml: `<TopicExpression xmlns="http://docs.oasis-open.org/wsn/b-2">${expression}</TopicExpression>` });
const message = (city) => ({
  NotificationMessage: { Topic: "roads/accident", Message: { $xml: `<report xmlns="urn:example:traffic"><city>${city}</city></report>` } },
});

// A client gets to a reference by its WSDL, or by the broker's and another endpoint.
const ways = {
  "the reference's WSDL": (address, options) => soap.createClientAsync(`${address}?wsdl`, options),
  "the broker's WSDL": (address, options) => soap.createClientAsync(`${url}?wsdl`, options, address),
};

for (const forceSoap12Headers of [false, true]) {
  for (const [way, connect] of Object.entries(ways)) {
    console.log(`SOAP ${forceSoap12Headers ? "1.2" : "1.1"}, by ${way}`);
    const options = { forceSoap12Headers, disableCache: true };
    const broker = await soap.createClientAsync(`${url}?wsdl`, options);
    const [{ PullPoint }] = await broker.CreatePullPointAsync({});
    const [created] = await broker.SubscribeAsync({ ConsumerReference: PullPoint, Filter: topics("roads//."), InitialTerminationTime: "PT1H" });
    const pullPoint = await connect(PullPoint.Address, options);
    const subscription = await connect(created.SubscriptionReference.Address, options);

    await broker.NotifyAsync(message("Toronto"));
    await pullPoint.NotifyAsync(message("Ottawa"));
    const [current] = await broker.GetCurrentMessageAsync({ Topic: "roads/accident" });
    assert.equal(current.report.city, "Toronto");
    const [fetched] = await pullPoint.GetMessagesAsync({ MaximumNumber: 10 });
    assert.deepEqual([fetched.NotificationMessage].flat().map((m) => m.Message.report.city), ["Toronto", "Ottawa"]);

    const [renewed] = await subscription.RenewAsync({ TerminationTime: "PT2H" });
    assert.equal(new Date(renewed.TerminationTime) - new Date(renewed.CurrentTime), 2 * 3600_000);
    await subscription.PauseSubscriptionAsync({});
    await subscription.ResumeSubscriptionAsync({});
    await subscription.UnsubscribeAsync({});
    await assert.rejects(subscription.UnsubscribeAsync({}), (error) => error.body.includes("ResourceUnknownFault"));
    await pullPoint.DestroyPullPointAsync({});

    const [registered] = await broker.RegisterPublisherAsync({});
    await (await connect(registered.PublisherRegistrationReference.Address, options)).DestroyRegistrationAsync({});
    await assert.rejects(broker.RenewAsync({ TerminationTime: "PT2H" }), /the address in the reference/);
  }
}
