//go:build !linux

package sandbox

import "syscall"

// processAttributes leave children in the terminal's process group: nothing else here
// would end them if the sandbox were killed.
func processAttributes() *syscall.SysProcAttr { return nil }
