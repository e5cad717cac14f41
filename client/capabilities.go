package client

import "context"

// Capabilities says what a broker offers.
type Capabilities struct {
	// Continuity lists the levels for each of filter, consumer and policy.
	Continuity map[string][]Level `json:"continuity"`
	// Limits has "producers" only if the broker knows Tidings-Producer.
	Limits map[string]int64 `json:"limits"`
	// Level numbers the rules of the broker's journal. A cluster raises it once
	// all its members are upgraded. It is 0 from a release that has no levels.
	Level int `json:"level"`
	// Space is the name of the space that answered. It is empty from a release that has no spaces.
	Space string `json:"space"`
}

const capabilitiesPath = "/v1/capabilities"

// Capabilities asks the broker what it offers.
func (c *Client) Capabilities(ctx context.Context) (offered Capabilities, err error) {
	err = c.get(ctx, capabilitiesPath, &offered)
	return offered, err
}

// Ready returns nil if the broker can serve. It does not wait for it to.
func (c *Client) Ready(ctx context.Context) error {
	once := Client{servers: c.servers, token: c.token, http: c.http, patience: c.patience}
	return once.get(ctx, "/readyz", nil)
}
