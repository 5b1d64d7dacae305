package v1

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestPrice(t *testing.T) {
	for price, want := range map[Price]int64{"4.10": 4_100_000, "0.000001": 1, "60.00": 60_000_000, "999999999.999999": 999_999_999_999_999} {
		got, ok := price.Micros()
		assert.True(t, ok)
		assert.Equal(t, want, got)
		assert.Equal(t, price, PriceFromMicros(got))
	}
	_, ok := Price("").Micros()
	assert.False(t, ok)
}
