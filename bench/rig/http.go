package rig

import (
	"bytes"
	"fmt"
	"net/http"
)

const jsonLines = "application/x-ndjson"

var httpClient = &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 256, ReadBufferSize: 64 << 10, DisableCompression: true}}

// A caller makes one request at a time, and reuses the memory of its replies.
type caller struct{ reply bytes.Buffer }

// call fails on anything but a success. The reply is valid until the next call.
func (c *caller) call(method, url, contentType string, body []byte) ([]byte, error) {
	request, err := http.NewRequest(method, url, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", contentType)
	response, err := httpClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	c.reply.Reset()
	if _, err := c.reply.ReadFrom(response.Body); err != nil {
		return nil, err
	}
	if response.StatusCode >= http.StatusMultipleChoices {
		return nil, fmt.Errorf("%s %s: %s: %.300s", method, url, response.Status, &c.reply)
	}
	return c.reply.Bytes(), nil
}

// Publish sends JSON Lines.
func Publish(url string, body []byte) error {
	return new(caller).publish(url, body)
}

func (c *caller) publish(url string, body []byte) error {
	_, err := c.call(http.MethodPost, url+"/v1/publications", jsonLines, body)
	return err
}
