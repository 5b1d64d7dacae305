package manifest

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	yamlv3 "go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/yaml"
)

// maxFileBytes is far above the dump of any cluster that fits in memory.
const maxFileBytes = 1 << 30

// document is one YAML or JSON document, as JSON.
type document struct {
	// place is "file:line".
	place string
	json  []byte
}

// expand replaces a folder with the manifests below it.
func expand(path string) ([]string, error) {
	if path == "-" {
		return []string{path}, nil
	}
	if info, err := os.Stat(path); err != nil || !info.IsDir() {
		return []string{path}, nil //nolint:nilerr // Opening it reports the error.
	}
	var files []string
	// Through a file system, so that the folder itself may be a link.
	err := fs.WalkDir(os.DirFS(path), ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return fmt.Errorf("%s: %w", path, err)
		case entry.IsDir() && name != "." && strings.HasPrefix(entry.Name(), "."):
			return fs.SkipDir
		case !entry.IsDir() && slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(filepath.Ext(name))):
			files = append(files, filepath.Join(path, name))
		}
		return nil
	})
	if err == nil && len(files) == 0 {
		err = fmt.Errorf("%s: the folder has no .yaml, .yml or .json file", path)
	}
	return files, err
}

func readFile(path string, stdin io.Reader) ([]document, error) {
	name, source := "standard input", stdin
	if path != "-" {
		file, err := os.Open(path)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", path, errors.Unwrap(err))
		}
		defer file.Close()
		name, source = path, file
	}
	data, err := io.ReadAll(transform.NewReader(io.LimitReader(source, maxFileBytes+1), unicode.BOMOverride(transform.Nop)))
	switch {
	case err != nil:
		return nil, fmt.Errorf("%s: %w", name, err)
	case len(data) > maxFileBytes:
		return nil, fmt.Errorf("%s: larger than 1 GiB", name)
	}
	if documents, ok := splitJSON(name, data); ok {
		return documents, nil
	}
	return splitYAML(name, data)
}

// splitJSON reads objects that follow one another, which YAML does not allow.
func splitJSON(name string, data []byte) ([]document, bool) {
	if !utilyaml.IsJSONBuffer(data) {
		return nil, false
	}
	var documents []document
	decoder := json.NewDecoder(bytes.NewReader(data))
	for line, seen := 1, 0; ; {
		var raw json.RawMessage
		if err := decoder.Decode(&raw); err != nil {
			return documents, errors.Is(err, io.EOF)
		}
		start := int(decoder.InputOffset()) - len(raw)
		line, seen = line+bytes.Count(data[seen:start], []byte("\n")), start
		documents = append(documents, document{fmt.Sprintf("%s:%d", name, line), raw})
	}
}

var lineNumber = regexp.MustCompile(`line (\d+)`)

func splitYAML(name string, data []byte) ([]document, error) {
	var documents []document
	// The reader knows no bare CR, and would find no separator.
	data = []byte(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(data)))
	reader := utilyaml.NewYAMLReader(bufio.NewReader(bytes.NewReader(data)))
	for first := 1; ; {
		text, err := reader.Read()
		if errors.Is(err, io.EOF) {
			return documents, nil
		}
		var converted []byte
		if err == nil {
			converted, err = toJSON(text)
		}
		if err != nil {
			// The parser counts lines from the start of the document.
			message := lineNumber.ReplaceAllStringFunc(err.Error(), func(match string) string {
				line, _ := strconv.Atoi(strings.TrimPrefix(match, "line "))
				return "line " + strconv.Itoa(first+line-1)
			})
			return nil, fmt.Errorf("%s: broken YAML in the document that starts at line %d: %s",
				name, first, strings.Join(strings.Fields(strings.TrimPrefix(message, "yaml: ")), " "))
		}
		if string(converted) != "null" {
			documents = append(documents, document{fmt.Sprintf("%s:%d", name, first), converted})
		}
		first += bytes.Count(text, []byte("\n")) + 1
	}
}

// toJSON also refuses the two ways in which a forgotten "---" would lose an object. The
// conversion itself keeps the last of two equal keys, and stops where a document ends.
func toJSON(text []byte) ([]byte, error) {
	converted, err := yaml.YAMLToJSON(text)
	if err != nil {
		return nil, err
	}
	var root, rest yamlv3.Node
	decoder := yamlv3.NewDecoder(bytes.NewReader(text))
	if err := decoder.Decode(&root); err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	if err := decoder.Decode(&rest); !errors.Is(err, io.EOF) {
		return nil, errors.New(`more follows its end; is a "---" missing, or the indentation wrong?`)
	}
	return converted, repeatedKey(&root)
}

func repeatedKey(root *yamlv3.Node) error {
	for nodes := []*yamlv3.Node{root}; len(nodes) > 0; nodes = append(nodes[1:], nodes[0].Content...) {
		seen := map[string]bool{}
		for i := 0; nodes[0].Kind == yamlv3.MappingNode && i < len(nodes[0].Content); i += 2 {
			key := nodes[0].Content[i]
			if seen[key.Value] {
				return fmt.Errorf("line %d: key %q already set in map", key.Line, key.Value)
			}
			seen[key.Value] = true
		}
	}
	return nil
}
