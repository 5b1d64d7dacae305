package daemon

import (
	"context"
	"net"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/client-go/rest"
)

// late returns a server's config whose dials fail for as long as a function says so.
func late(t *testing.T, down func(dials int32) bool) (*rest.Config, *atomic.Int32) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusUnauthorized) }))
	t.Cleanup(server.Close)
	dials := &atomic.Int32{}
	return &rest.Config{Host: server.URL, Dial: func(ctx context.Context, network, address string) (net.Conn, error) {
		if down(dials.Add(1)) {
			return nil, &net.OpError{Op: "dial", Err: syscall.ECONNREFUSED}
		}
		return new(net.Dialer).DialContext(ctx, network, address)
	}}, dials
}

func TestAnyAnswerEndsTheWait(t *testing.T) {
	config, dials := late(t, func(dials int32) bool { return dials <= 3 })
	require.NoError(t, awaitAPIServer(t.Context(), config, time.Millisecond, time.Minute))
	assert.Equal(t, int32(4), dials.Load())
}

func TestGivingUpNamesTheCause(t *testing.T) {
	ctx, giveUp := context.WithCancel(t.Context())
	defer giveUp()
	config, _ := late(t, func(dials int32) bool {
		if dials == 3 {
			giveUp()
		}
		return true
	})
	err := awaitAPIServer(ctx, config, time.Millisecond, time.Minute)
	require.ErrorIs(t, err, syscall.ECONNREFUSED)
	assert.ErrorContains(t, err, "cannot reach the API server at "+config.Host)
}
