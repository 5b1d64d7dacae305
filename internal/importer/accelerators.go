package importer

import (
	"strconv"
	"strings"

	"github.com/samber/lo"

	ccv1 "github.com/computeclass/computeclass/api/v1"
	"github.com/computeclass/computeclass/dra"
)

// GKE has a second name for the H100s of one machine type.
const (
	megaCard    = "nvidia-h100-mega-80gb"
	megaMachine = "a3-megagpu-8g"
)

func cardType(f field) ccv1.LabelValue {
	name := f.text()
	if name == megaCard {
		f.note("%s is written as %s on the machine type %s, as it is the same card", megaCard, h100, megaMachine)
		return h100
	}
	return ccv1.LabelValue(name)
}

func isCatalogued(card ccv1.LabelValue) bool {
	_, err := dra.Lookup(string(card))
	return err == nil
}

func isTPU(accelerator ccv1.LabelValue) bool { return strings.HasPrefix(string(accelerator), "tpu") }

// modeOf reads MIG and sharing, which GKE and Crossplane keep under different names.
func modeOf(card ccv1.LabelValue, partition, strategy, clients field) ccv1.Mode {
	var mode ccv1.Mode
	if size := partition.text(); size != "" {
		// GKE keeps the size in a label, which cannot have the "+" of 1g.24gb+gfx.
		mode.MIG = &ccv1.MIG{Profile: ccv1.MIGProfile(strings.Replace(size, "gb.", "gb+", 1))}
		if known, err := dra.Lookup(string(card)); err == nil {
			if _, err := dra.Placements(known, mode); err != nil {
				partition.note("the priority will buy nothing: %v", err)
			}
		}
	}
	ours := map[string]ccv1.SharingStrategy{"TIME_SHARING": ccv1.TimeSlicing, "MPS": ccv1.MPS}[strategy.choice("TIME_SHARING", "MPS", "GPU_SHARING_STRATEGY_UNSPECIFIED")]
	switch most := clients.count(); {
	case ours != "" && most > 0:
		mode.Sharing = &ccv1.Sharing{Strategy: ours, MaxClients: most}
		strategy.note("a shared card serves one namespace here, so each namespace gets cards of its own; " +
			"set allowCrossNamespaceSharing on the class to share as on GKE")
	case ours != "":
		strategy.note("left out, since no number of clients is given: the cards are not shared")
	case most > 0:
		clients.note("left out, since no strategy is given: the cards are not shared")
	}
	return mode
}

// noteTopology says what is lost of a TPU topology such as 2x4, on nodes with so many chips.
func noteTopology(topology field, chips int32) {
	text := topology.text()
	all := lo.ProductBy(strings.Split(text, "x"), func(side string) int {
		n, _ := strconv.Atoi(side)
		return n
	})
	switch {
	case text == "":
	case all == int(chips):
		topology.note("no equivalent; any pool with %d such chips a node matches, also one whose nodes are parts of a larger slice", chips)
	default:
		topology.note("no equivalent: nodes are bought and released one at a time, so a slice of several hosts is not kept whole")
	}
}
