// Command computeclass is the command-line tool, and under the name kubectl-computeclass a kubectl plugin.
package main

import (
	"context"
	"os"

	"k8s.io/cli-runtime/pkg/genericiooptions"

	"github.com/computeclass/computeclass/internal/cli"
)

func main() {
	os.Exit(cli.Run(context.Background(), os.Args[1:], genericiooptions.IOStreams{In: os.Stdin, Out: os.Stdout, ErrOut: os.Stderr}, cli.CalledAs(os.Args[0])))
}
