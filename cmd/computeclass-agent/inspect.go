package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"strings"

	"github.com/samber/lo"

	ccv1 "github.com/computeclass/computeclass/api/v1"
	"github.com/computeclass/computeclass/nodeagent"
)

func inspect(out io.Writer, args []string) error {
	var config nodeagent.Config
	flags := flag.NewFlagSet("computeclass-agent inspect", flag.ExitOnError)
	addHostFlags(flags, &config)
	profile := flags.String("mig-profile", "", "As mig.profile in a class")
	layout := flags.String("mig-layout", "", "As mig.layout, with commas")
	dynamic := flags.String("mig-dynamic", "", "As mig.dynamic, with commas")
	strategy := flags.String("sharing", "", "As sharing.strategy: TimeSlicing or MPS")
	clients := flags.Int("max-clients", 0, "As sharing.maxClients")
	lo.Must0(flags.Parse(args))

	var mode ccv1.Mode
	forms := len(lo.Compact([]string{*profile, *layout, *dynamic}))
	if forms > 0 {
		mode.MIG = &ccv1.MIG{Profile: ccv1.MIGProfile(*profile), Layout: profiles(*layout), Dynamic: lo.Uniq(profiles(*dynamic))}
	}
	if *strategy != "" {
		mode.Sharing = &ccv1.Sharing{Strategy: ccv1.SharingStrategy(*strategy), MaxClients: int32(*clients)}
	}
	most, known := map[ccv1.SharingStrategy]int{"": 0, ccv1.TimeSlicing: 128, ccv1.MPS: 48}[mode.Strategy()]
	switch {
	case flags.NArg() > 0:
		return fmt.Errorf("unexpected argument %q", flags.Arg(0))
	case forms > 1:
		return errors.New("give only one of --mig-profile, --mig-layout and --mig-dynamic")
	case !known:
		return fmt.Errorf("unknown --sharing %q; valid choices: %s, %s", *strategy, ccv1.TimeSlicing, ccv1.MPS)
	case *clients < 0 || *clients > most:
		return errors.New("--max-clients needs --sharing, and is at most 128, or 48 under MPS")
	case mode.DynamicMIG() && mode.Sharing != nil:
		return errors.New("--sharing cannot be combined with --mig-dynamic")
	}
	return nodeagent.Inspect(out, config, mode)
}

func profiles(list string) []ccv1.MIGProfile {
	return lo.Map(strings.FieldsFunc(list, func(r rune) bool { return r == ',' || r == ' ' }), func(name string, _ int) ccv1.MIGProfile { return ccv1.MIGProfile(name) })
}
