package hardware

import (
	"fmt"

	"k8s.io/klog/v2"
)

// ToolkitLogger is for NVIDIA's container toolkit. That warns of every optional file that
// it misses, and returns what matters as an error, so all but its errors need -v.
type ToolkitLogger struct{}

// Errorf logs an error.
func (ToolkitLogger) Errorf(format string, args ...any) { logAt(0, format, args) }

// Warningf logs at -v=2.
func (ToolkitLogger) Warningf(format string, args ...any) { logAt(2, format, args) }

// Infof logs at -v=4.
func (ToolkitLogger) Infof(format string, args ...any) { logAt(4, format, args) }

// Debugf logs at -v=6.
func (ToolkitLogger) Debugf(format string, args ...any) { logAt(6, format, args) }

// Tracef logs at -v=6.
func (ToolkitLogger) Tracef(format string, args ...any) { logAt(6, format, args) }

func logAt(level int, format string, args []any) {
	if logger := klog.Background().V(level); logger.Enabled() {
		logger.Info(fmt.Sprintf(format, args...))
	}
}
