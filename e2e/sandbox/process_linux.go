package sandbox

import "syscall"

// processAttributes keep Ctrl-C from reaching a child before its turn, and end it even
// if the sandbox is killed.
func processAttributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
}
