package subscription

import (
	"testing"
	"time"
)

func TestSameOrigin(t *testing.T) {
	for other, want := range map[string]bool{
		"HTTPS://Example.com:443/b?c#d": true, "https://user:p@ss@example.com": true, "https://example.com?a@b": true,
		"http://example.com/a": false, "https://example.com:80/a": false, "https://example.com.test/a": false,
		"https://example.com@other.test/a": false, "https://other.test/@example.com": false, "https://other.test#@example.com": false, "": false,
	} {
		if SameOrigin("https://example.com/a", other) != want {
			t.Errorf("%q: want %v", other, want)
		}
	}
}

func TestAReplacedSecretSignsForItsOverlap(t *testing.T) {
	const hour, url = int64(time.Hour), "https://example.com"
	rotated := Webhook{URL: url, Secret: "b", OldSecret: "a", OldSecretUntil: 24 * hour}
	for name, c := range map[string]struct {
		next       Webhook
		now, until int64
		old        string
	}{
		"another change":  {Webhook{URL: url + "/v2", Secret: "b"}, hour, 24 * hour, "a"},
		"a third secret":  {Webhook{URL: url, Secret: "c"}, hour, 25 * hour, "b"},
		"a new overlap":   {Webhook{URL: url, Secret: "b", SecretOverlap: 2 * time.Hour}, hour, 2 * hour, "a"},
		"one that is up":  {Webhook{URL: url, Secret: "b", SecretOverlap: time.Minute}, hour, 0, ""},
		"none":            {Webhook{URL: url, Secret: "c", SecretOverlap: NoOverlap}, hour, 0, ""},
		"too late":        {Webhook{URL: url, Secret: "b", SecretOverlap: 99 * time.Hour}, 25 * hour, 0, ""},
		"no secret":       {Webhook{URL: url}, hour, 0, ""},
		"another address": {Webhook{URL: "https://other.test", Secret: "c"}, hour, 0, ""},
	} {
		if c.next.KeepOldSecret(&rotated, c.now); c.next.OldSecret != c.old || c.next.OldSecretUntil != c.until {
			t.Errorf("%s: got %+v", name, c.next)
		}
	}
}
