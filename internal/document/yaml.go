package document

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/samber/lo"
	yamlv3 "go.yaml.in/yaml/v3"
	"sigs.k8s.io/yaml"
)

var (
	lineNumber = regexp.MustCompile(`line (\d+)`)
	bareMarker = regexp.MustCompile(`^---[ \t]*(#.*)?\n`)
)

// splitYAML cuts at markers before it parses, as kubectl does. So a mistake is found in
// its own document, and each document's text can be passed on.
func splitYAML(name string, data []byte) ([]Document, error) {
	if !bytes.HasSuffix(data, []byte("\n")) {
		data = append(data, '\n')
	}
	// kubectl needs no space before a marker's comment, but the parsers do.
	data = bytes.ReplaceAll(append([]byte("\n"), data...), []byte("\n---#"), []byte("\n--- #"))[1:]
	var documents []Document
	measure := &measurer{}
	for first := 1; len(data) > 0; {
		text, err := nextDocument(data, first)
		start := first
		if first > 1 && bareMarker.Match(text) {
			start++
		}
		d := Document{Place: fmt.Sprintf("%s:%d", name, start), YAML: text}
		if err == nil {
			err = d.parse(measure)
			err, d.Repeated = renumber(err, first), renumber(d.Repeated, first)
		}
		switch {
		case errors.Is(err, errTooDeep), errors.Is(err, errTooAliased):
			return nil, fmt.Errorf("%s: %w", d.Place, err)
		case err != nil:
			return nil, fmt.Errorf("%s: broken YAML in the document that starts at line %d: %w%s", name, start, err, hint(text))
		}
		documents = append(documents, d)
		data, first = data[len(text):], first+bytes.Count(text, []byte("\n"))
	}
	return documents, nil
}

// nextDocument returns the text up to the next marker.
func nextDocument(data []byte, number int) ([]byte, error) {
	end := 0
	for line := range bytes.Lines(data) {
		if end > 0 && HasMarker(line) {
			break
		}
		if !utf8.Valid(line) {
			return nil, fmt.Errorf("line %d: not UTF-8; save the file in that encoding", number)
		}
		end, number = end+len(line), number+1
	}
	return data[:end:end], nil
}

// HasMarker reports whether a text opens with the "---" that starts a document.
func HasMarker(text []byte) bool {
	return len(text) > 3 && string(text[:3]) == "---" && strings.IndexByte(" \t\n", text[3]) >= 0
}

// hint names a likely cause that the parser's message would not lead anyone to.
func hint(text []byte) string {
	switch {
	case bytes.Contains(text, []byte(":\u00a0")), bytes.Contains(text, []byte("\n\u00a0")):
		return "; it has no-break spaces, as text from a web page may"
	case bytes.Contains(text, []byte("\n\t")):
		return "; it is indented with tabs, which YAML forbids"
	case bytes.Contains(text, []byte("{{")):
		return "; if it is a template, render it first"
	}
	return ""
}

// renumber counts an error's lines from the start of the file, and not of the document.
func renumber(err error, first int) error {
	switch {
	case err == nil, errors.Is(err, errTooDeep), errors.Is(err, errTooAliased):
		return err
	case strings.Contains(err.Error(), "exceeded max depth"):
		return errTooDeep
	}
	message := lineNumber.ReplaceAllStringFunc(err.Error(), func(match string) string {
		line, _ := strconv.Atoi(strings.TrimPrefix(match, "line "))
		return "line " + strconv.Itoa(first+line-1)
	})
	return errors.New(strings.Join(strings.Fields(strings.TrimPrefix(message, "yaml: ")), " "))
}

// parse also refuses the two ways in which a forgotten "---" would lose an object. The
// conversion to JSON keeps the last of two equal keys, and stops where a document ends.
func (d *Document) parse(measure *measurer) error {
	if isPreamble(d.YAML) {
		d.YAML = nil
		return nil
	}
	var root, rest yamlv3.Node
	decoder := yamlv3.NewDecoder(bytes.NewReader(d.YAML))
	if err := decoder.Decode(&root); err != nil && !errors.Is(err, io.EOF) {
		// kubectl's parser names the line of the mistake, and this one that of the block around it.
		_, closer := yaml.YAMLToJSON(d.YAML)
		return cmp.Or(closer, err)
	}
	if err := decoder.Decode(&rest); !errors.Is(err, io.EOF) {
		return errors.New(`more follows its end; is a "---" missing, or the indentation wrong?`)
	}
	if len(root.Content) == 0 {
		return nil
	}
	top := root.Content[0]
	if err := cmp.Or(measure.visit(top, 0, false), repeatedKey(top, false)); err != nil {
		return err
	}
	d.Repeated = Repeated(top)
	// This conversion is kubectl's, for which "yes" and "off" are booleans.
	converted, err := yaml.YAMLToJSON(d.YAML)
	if string(converted) != "null" {
		d.JSON = converted
	}
	return err
}

// isPreamble reports whether a text is the "%YAML" line that some programs put before the first marker.
func isPreamble(text []byte) bool {
	return bytes.HasPrefix(text, []byte("%YAML ")) && bytes.Count(text, []byte("\n")) == 1
}

// measurer follows aliases without copying anything, and stops at the first limit.
type measurer struct{ aliasBytes int }

func (m *measurer) visit(node *yamlv3.Node, depth int, aliased bool) error {
	const nodeBytes = 16
	if node.Kind == yamlv3.AliasNode {
		node, aliased = node.Alias, true
	}
	if aliased {
		m.aliasBytes += len(node.Value) + nodeBytes
	}
	switch {
	case m.aliasBytes > maxAliasBytes:
		return errTooAliased
	case depth >= maxDepth && node.Kind != yamlv3.ScalarNode:
		return errTooDeep
	}
	for _, child := range node.Content {
		if err := m.visit(child, depth+1, aliased); err != nil {
			return err
		}
	}
	return nil
}

// Repeated finds a key that has two different values. Charts often repeat a label, which loses nothing.
func Repeated(node *yamlv3.Node) error {
	err := repeatedKey(node, true)
	for i := 0; err == nil && i < len(node.Content); i++ {
		err = Repeated(node.Content[i])
	}
	return err
}

func repeatedKey(node *yamlv3.Node, allowEqual bool) error {
	if node.Kind != yamlv3.MappingNode {
		return nil
	}
	seen := make(map[string]*yamlv3.Node, len(node.Content)/2)
	for pair := range slices.Chunk(node.Content, 2) {
		key, value := pair[0], pair[1]
		earlier := seen[key.Value]
		if earlier != nil && key.Value != "<<" && (!allowEqual || !sameScalar(earlier, value)) {
			return fmt.Errorf("%skey %q already set in map", lo.Ternary(key.Line > 0, fmt.Sprintf("line %d: ", key.Line), ""), key.Value)
		}
		seen[key.Value] = value
	}
	return nil
}

func sameScalar(a, b *yamlv3.Node) bool {
	return a.Kind == yamlv3.ScalarNode && b.Kind == yamlv3.ScalarNode && a.Value == b.Value
}
