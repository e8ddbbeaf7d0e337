package client

import (
	"context"
	"fmt"
	"io"
	"net/http"
)

// Export writes a backup of everything that the server holds. After an error, what was written is not a whole one.
func (c *Client) Export(ctx context.Context, to io.Writer) error {
	response, err := c.send(ctx, http.MethodGet, "/v1/export", nil, nil)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	// A proxy's login page must not replace last night's backup.
	if response.Header.Get("Content-Type") != "application/gzip" {
		return c.stranger(response)
	}
	if _, err := io.Copy(to, response.Body); err != nil {
		return fmt.Errorf("the export was cut short: %w", err)
	}
	return nil
}
