package cli

import (
	"strconv"
	"strings"
	"text/tabwriter"
	"unicode"

	"github.com/samber/lo"

	ccv1 "github.com/computeclass/computeclass/api/v1"
)

// plain keeps text from files and clusters from acting on the terminal.
func plain(text string) string {
	var out strings.Builder
	for _, r := range text {
		switch {
		case unicode.IsSpace(r):
			out.WriteByte(' ')
		case unicode.IsPrint(r):
			out.WriteRune(r)
		default:
			out.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		}
	}
	return out.String()
}

// table aligns rows, of which the first is the heading.
func table(rows [][]string) string {
	var out strings.Builder
	w := tabwriter.NewWriter(&out, 0, 0, 3, ' ', 0)
	for _, row := range rows {
		cells := lo.Map(row, func(cell string, _ int) string { return lo.CoalesceOrEmpty(plain(cell), "-") })
		_, _ = w.Write([]byte(strings.Join(cells, "\t") + "\n")) // A Builder takes everything.
	}
	_ = w.Flush()
	return out.String()
}

func describeCards(machine ccv1.Machine) string {
	if machine.Accelerator == nil {
		return ""
	}
	return strconv.Itoa(int(machine.Accelerator.Count)) + " x " + string(machine.Accelerator.Type)
}

func describeMode(order *ccv1.NodeRequestSpec) string {
	return lo.Ternary(order.Machine.Accelerator == nil, "", order.Mode.String())
}
