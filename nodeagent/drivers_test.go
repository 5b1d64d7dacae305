package nodeagent

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	ccv1 "github.com/computeclass/computeclass/api/v1"
)

func TestTheCardsOfAnotherDriversRequestAreLeftAlone(t *testing.T) {
	request := requestFor(static)
	request.Spec.Driver = ccv1.DriverNVIDIA
	r := newRig(t, h100)
	agent, published := r.link(api(theNode(nil), request))
	reconcile(t, agent)
	assert.Equal(t, []string{""}, r.machine.State())
	require.Len(t, *published, 1)
	assert.Empty(t, (*published)[0].Pools)
}
