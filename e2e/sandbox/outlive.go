package sandbox

import (
	"context"
	"fmt"
	"os"
)

// Outlive runs tests for as long as the sandbox lives, calls stop, and returns their exit code.
func (s *Sandbox) Outlive(run func() int, stop func()) int {
	result := make(chan int)
	go func() { result <- run() }()
	code := 1
	select {
	case code = <-result:
	case <-s.Context().Done():
		fmt.Fprintln(os.Stderr, "FAIL: the sandbox ended:", context.Cause(s.Context()))
	}
	stop()
	if code != 0 {
		fmt.Fprintln(os.Stderr, "Logs are in", s.LogDir)
	}
	return code
}
