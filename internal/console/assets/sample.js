// Sample data: the last hour in a made-up shop.

export const sampleFilters = {
  "Large orders": "[class, eq, order][amount, >, 150]",
  "Unpaid orders": "{[class, eq, order][id, eq, $O]} -> !{[class, eq, payment][order, eq, $O]} within 10m by at",
  "Order to shipment":
    "{[class, eq, order][id, eq, $O]} -> {[class, eq, payment][order, eq, $O]}\n-> {[class, eq, shipment][order, eq, $O]} within 20m by at",
  "Password guessing": "{[class, eq, login][ok, eq, false][ip, eq, $IP]} * 3 within 1m by at",
  "Busy cities":
    "[class, eq, order][city, eq, $C][amount, eq, $A]  # one window for each city\nhaving sum($A) > 600 per $C within 10m by at",
};

const cities = ["Toronto", "Lisbon", "Nairobi", "Osaka", "Lima", "Tallinn"];
const methods = ["card", "transfer", "wallet"];
const minute = 60_000;

/**
 * Returns the publications as JSON Lines: the same story each time, ending now.
 * @param {number} now
 */
export function sampleData(now) {
  let state = 7;
  const random = () => (state = (state * 48_271) % 2_147_483_647) / 2_147_483_647;
  /** @param {string[]} choices */
  const pick = (choices) => choices[Math.floor(random() * choices.length)];
  /** @type {{at: number, fields: object}[]} */
  const events = [];
  const start = now - 60 * minute;

  for (let id = 1001, at = start; at < now; id++) {
    const amount = Math.round(900 + 30_000 * random() ** 2) / 100;
    events.push({ at, fields: { class: "order", id, city: pick(cities), amount } });
    if (random() > 0.08) {
      const paid = at + (0.3 + 4 * random()) * minute;
      events.push({ at: paid, fields: { class: "payment", order: id, method: pick(methods), amount } });
      events.push({
        at: paid + (2 + 9 * random()) * minute,
        fields: { class: "shipment", order: id, depot: pick(cities) },
      });
    }
    const rush = 1.6 + Math.sin((at - start) / (6 * minute));
    at += (0.8 * minute * random()) / rush;
  }
  for (const visitor of [9, 26, 41, 55]) {
    for (let i = 0; i < 3; i++) {
      events.push({
        at: start + (visitor + (i + random()) / 4) * minute,
        fields: { class: "login", ok: false, ip: `203.0.113.${visitor}` },
      });
    }
  }
  return events
    .filter(({ at }) => at <= now)
    .sort((a, b) => a.at - b.at)
    .map(({ at, fields }) =>
      JSON.stringify({ ...fields, at: new Date(at).toISOString().replace(/\.\d+/, ""), shop: "sample" }),
    )
    .join("\n");
}
