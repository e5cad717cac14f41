package client

import (
	"context"
	"io"
	"net/http"
)

// Backup starts to download a consistent copy of all that the broker holds,
// which needs the admin scope. The copy is whole only if it reads to io.EOF.
// The caller must close it.
//
// It is of one space, unless the client has the broker's own token and its URL
// names no space.
func (c *Client) Backup(ctx context.Context) (backup io.ReadCloser, err error) {
	return c.download(ctx, "/v1/backup")
}

// BackupAll is Backup, but fails if the copy would not be of every space.
func (c *Client) BackupAll(ctx context.Context) (backup io.ReadCloser, err error) {
	return c.download(ctx, "/v1/backup?spaces=all")
}

func (c *Client) download(ctx context.Context, path string) (body io.ReadCloser, err error) {
	err = c.do(ctx, request{method: http.MethodGet, path: path, retry: always}, func(reply *http.Response) error {
		body = reply.Body
		return nil
	})
	return body, err
}
