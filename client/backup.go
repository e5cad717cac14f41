package client

import (
	"context"
	"io"
	"net/http"
)

// Backup starts to download a consistent copy of all that the broker holds,
// which needs the admin scope. The copy is whole only if it reads to io.EOF.
// The caller must close it.
func (c *Client) Backup(ctx context.Context) (backup io.ReadCloser, err error) {
	err = c.do(ctx, request{method: http.MethodGet, path: "/v1/backup", retry: always}, func(reply *http.Response) error {
		backup = reply.Body
		return nil
	})
	return backup, err
}
