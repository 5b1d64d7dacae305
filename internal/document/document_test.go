package document

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/samber/lo"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"
)

func read(text string) ([]Document, error) { return readFile("-", strings.NewReader(text)) }

func utf16(order unicode.Endianness, mark unicode.BOMPolicy, text string) string {
	return lo.Must(unicode.UTF16(order, mark).NewEncoder().String(text))
}

const two = "a: é\n---\nb: [1]\n"

var forms = map[string]string{
	"clean":                  two,
	"no last newline":        strings.TrimSpace(two),
	"CRLF":                   strings.ReplaceAll(two, "\n", "\r\n"),
	"BOM":                    "\ufeff" + two,
	"files with BOMs joined": "\ufeffa: é\r\n\ufeff---\r\nb: [1]\r\n",
	"UTF-16":                 utf16(unicode.LittleEndian, unicode.UseBOM, strings.ReplaceAll(two, "\n", "\r\n")),
	"UTF-16, big end first":  utf16(unicode.BigEndian, unicode.UseBOM, two),
	"helm":                   "---\n# Source: a.yaml\na: é\n---\n# Source: empty.yaml\n\n---\n# Source: b.yaml\nb: [1]\n",
	"empty documents":        "---\n---\nnull\n---\n" + two + "---\n...\n",
	"content after a marker": "--- {a: é}\n--- !!map\nb: [1]\n",
	"a comment on a marker":  "---#\na: é\n---# next\nb: [1]\n",
	"a directive":            "%YAML 1.2\n---\n" + two,
	"anchors":                "<<: &x {a: é}\n<<: *x\n---\nb: &x [1]\n",
	"JSON":                   "{\n\t\"a\": \"é\"\n}\n{\"b\": [1]}",
	"JSON between markers":   "{\"a\": \"é\"}\n---\n{\"b\": [1]}",
}

func TestForms(t *testing.T) {
	for name, text := range forms {
		t.Run(name, func(t *testing.T) {
			documents, err := read(text)
			require.NoError(t, err)
			contents := lo.FilterMap(documents, func(d Document, _ int) (json.RawMessage, bool) { return d.JSON, d.JSON != nil })
			assert.JSONEq(t, `[{"a": "é"}, {"b": [1]}]`, string(lo.Must(json.Marshal(contents))))
		})
	}
}

func TestTextAndPlacesAreKept(t *testing.T) {
	documents, err := read("# Licence\n--- # first\na: |\n  ---\n--- {b: 1}\n")
	require.NoError(t, err)
	assert.Equal(t, []string{"standard input:1 # Licence\n", "standard input:3 --- # first\na: |\n  ---\n", "standard input:5 --- {b: 1}\n"},
		lo.Map(documents, func(d Document, _ int) string { return d.Place + " " + string(d.YAML) }))
}

func TestRepeatedKeys(t *testing.T) {
	documents, err := read("a: {b: 1, b: 1}\n---\na:\n  b: 1\n  b: 2\n")
	require.NoError(t, err)
	require.NoError(t, documents[0].Repeated)
	require.EqualError(t, documents[1].Repeated, `line 5: key "b" already set in map`)
}

func nested(depth int) string {
	return `{"a":` + strings.Repeat("[", depth-1) + strings.Repeat("]", depth-1) + "}"
}

func TestRefusals(t *testing.T) {
	laughs := "a0: &a0 [x, x]\n"
	for i := range 60 {
		laughs += fmt.Sprintf("a%d: &a%[1]d [*a%d, *a%[2]d]\n", i+1, i)
	}
	longAliases := "---\na: &a " + strings.Repeat("x", 1<<20) + "\nb: [" + strings.Repeat("*a, ", 65) + "]\n"
	for name, c := range map[string]struct{ text, want string }{
		"deep JSON":                 {nested(maxDepth + 1), "standard input:1: nested more than 500 levels deep"},
		"deep YAML":                 {"a: 1\n---\n" + nested(maxDepth+1), "standard input:3: nested more than 500 levels deep"},
		"deeper than the parsers":   {nested(100_000), "nested more than 500 levels deep"},
		"an anchor inside itself":   {"a: &a [*a, *a]", "nested more than 500 levels deep"},
		"aliases of aliases":        {laughs, "aliases expand to more than 64 MiB"},
		"aliases of a long text":    {longAliases, "aliases expand to more than 64 MiB"},
		"an anchor in another part": {"a: &a 1\n---\nb: *a", "starts at line 3: unknown anchor 'a'"},
		"UTF-16 with no mark":       {utf16(unicode.LittleEndian, unicode.IgnoreBOM, two), "UTF-16 with a byte order mark"},
		"a no-break space":          {"a:\u00a0b\nc: d", "no-break spaces"},
		"tabs":                      {"a:\n\tb: c", "indented with tabs"},
		"a template":                {"a: {{ .Values.a }}", "render it first"},
		"Latin-1":                   {"a: 1\n---\nb: 1 # caf\xe9\n", "line 3: not UTF-8"},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := read(c.text)
			assert.ErrorContains(t, err, c.want)
		})
	}
	for _, text := range []string{nested(maxDepth), "# YAML\n" + nested(maxDepth), `{"a": "\"` + strings.Repeat("[", 2*maxDepth) + `"}`} {
		_, err := read(text)
		assert.NoError(t, err)
	}
}

func TestSize(t *testing.T) {
	file, err := os.Create(filepath.Join(t.TempDir(), "sparse.yaml"))
	require.NoError(t, err)
	defer file.Close()
	require.NoError(t, file.Truncate(maxFileBytes+1))
	_, err = readFile(file.Name(), nil)
	require.ErrorIs(t, err, errTooLarge)

	text := utf16(unicode.LittleEndian, unicode.UseBOM, two)
	_, err = readText(strings.NewReader(text), int64(len(text)-1))
	require.ErrorIs(t, err, errTooLarge, "UTF-16 is not cut short")
}

// FuzzRead checks that whatever is read is JSON, and that a document's text, read alone, says the same.
func FuzzRead(f *testing.F) {
	for _, text := range forms {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		documents, _ := read(text)
		for _, d := range documents {
			if d.JSON == nil {
				continue
			}
			require.True(t, json.Valid(d.JSON))
			if d.YAML != nil {
				again, err := splitYAML("again", d.YAML)
				require.NoError(t, err)
				require.Len(t, again, 1)
				require.Equal(t, again[0].Repeated == nil, d.Repeated == nil)
				require.Equal(t, again[0].YAML, d.YAML)
			}
		}
	})
}
