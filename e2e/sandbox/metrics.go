package sandbox

import (
	"context"
	"fmt"
	"io"
	"net/http"
)

// FreeAddress returns one on loopback that was free a moment ago.
func FreeAddress(ctx context.Context) (string, error) {
	port, err := freePort(ctx)
	return fmt.Sprint(loopback, ":", port), err
}

// Scrape returns the metrics that a program serves at an address.
func Scrape(ctx context.Context, address string) (string, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+address+"/metrics", nil)
	if err != nil {
		return "", err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close() //nolint:errcheck // It was only read.
	text, err := io.ReadAll(response.Body)
	return string(text), err
}
