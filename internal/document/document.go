// Package document turns files, in whatever form they were saved, into YAML and JSON documents.
package document

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// The limits are far above real use. They keep a small mistake from taking all memory.
const (
	maxFileBytes = 1 << 30
	maxDepth     = 500
	// maxAliasBytes is how much a file may grow when its aliases are spelt out.
	maxAliasBytes = 64 << 20
)

var (
	errTooLarge   = errors.New("larger than 1 GiB")
	errTooDeep    = fmt.Errorf("nested more than %d levels deep", maxDepth)
	errTooAliased = errors.New("the file's aliases expand to more than 64 MiB")
)

// Document is one YAML or JSON document.
type Document struct {
	// Place is "file:line".
	Place string
	// JSON is its content, which is nil if it has only comments.
	JSON []byte
	// YAML is the text as it was written, from its "---" on. It is nil if that was JSON.
	YAML []byte
	// Repeated is about a key of the YAML that has two values, of which JSON has the last.
	// Whether that matters depends on the kind.
	Repeated error
}

// Read returns the documents in files, folders and "-", and an error for each file that gave none.
func Read(paths []string, stdin io.Reader) ([]Document, []error) {
	var documents []Document
	var problems []error
	for _, path := range paths {
		files, err := expand(path)
		if err != nil {
			problems = append(problems, err)
		}
		for _, file := range files {
			found, err := readFile(file, stdin)
			if err != nil {
				problems = append(problems, err)
			}
			documents = append(documents, found...)
		}
	}
	return documents, problems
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

func readFile(path string, stdin io.Reader) ([]Document, error) {
	name, source := "standard input", stdin
	if path != "-" {
		file, err := os.Open(path)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", path, errors.Unwrap(err))
		}
		defer file.Close()
		if info, err := file.Stat(); err == nil && info.Size() > maxFileBytes {
			return nil, fmt.Errorf("%s: %w", path, errTooLarge)
		}
		name, source = path, file
	}
	data, err := readText(source, maxFileBytes)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return Split(name, data)
}

// readText measures before it decodes, since UTF-16 shrinks, and a cut would go unseen.
func readText(source io.Reader, limit int64) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(source, limit+1))
	switch {
	case err != nil:
		return nil, err
	case int64(len(data)) > limit:
		return nil, errTooLarge
	}
	if data, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), data); err == nil && bytes.IndexByte(data, 0) >= 0 {
		err = errors.New("not text in UTF-8, or in UTF-16 with a byte order mark")
	}
	return data, err
}

// Split returns the documents of a text in UTF-8.
func Split(name string, data []byte) ([]Document, error) {
	// Files that were joined keep their byte order marks.
	data = []byte(strings.NewReplacer("\r\n\ufeff", "\n", "\n\ufeff", "\n", "\r\n", "\n", "\r", "\n").Replace(string(data)))
	if documents, ok, err := splitJSON(name, data); ok {
		return documents, err
	}
	return splitYAML(name, data)
}
