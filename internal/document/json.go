package document

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	utilyaml "k8s.io/apimachinery/pkg/util/yaml"
)

// splitJSON reads objects that follow one another, which YAML does not allow. It
// reports false for anything else, which may still be YAML.
func splitJSON(name string, data []byte) (documents []Document, isJSON bool, err error) {
	if !utilyaml.IsJSONBuffer(data) {
		return nil, false, nil
	}
	decoder := json.NewDecoder(bytes.NewReader(data))
	for line, seen := 1, 0; ; {
		var raw json.RawMessage
		if err := decoder.Decode(&raw); err != nil {
			return documents, errors.Is(err, io.EOF), nil
		}
		start := int(decoder.InputOffset()) - len(raw)
		line, seen = line+bytes.Count(data[seen:start], []byte("\n")), start
		place := fmt.Sprintf("%s:%d", name, line)
		if tooDeep(raw) {
			return nil, true, fmt.Errorf("%s: %w", place, errTooDeep)
		}
		if string(raw) != "null" {
			documents = append(documents, Document{Place: place, JSON: raw})
		}
	}
}

// tooDeep takes valid JSON.
func tooDeep(data []byte) bool {
	depth, quoted := 0, false
	for i := 0; i < len(data) && depth <= maxDepth; i++ {
		switch c := data[i]; {
		case c == '\\':
			i++
		case c == '"':
			quoted = !quoted
		case quoted:
		case c == '{' || c == '[':
			depth++
		case c == '}' || c == ']':
			depth--
		}
	}
	return depth > maxDepth
}
