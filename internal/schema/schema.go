// Package schema checks a tool's arguments against its JSON Schema.
package schema

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/santhosh-tekuri/jsonschema/v6/kind"
	"golang.org/x/text/language"
	"golang.org/x/text/message"

	"github.com/quiver/quiver/internal/fault"
)

const (
	maxProblems     = 10
	maxProblemRunes = 300
)

// Schema is a compiled JSON Schema of any draft.
type Schema struct {
	compiled *jsonschema.Schema
}

// Compile reads a schema. It loads nothing that the schema refers to, from disk or network.
func Compile(raw json.RawMessage) (*Schema, error) {
	const location = "tool:///input"
	document, err := jsonschema.UnmarshalJSON(bytes.NewReader(raw))
	if err != nil {
		return nil, err
	}
	compiler := jsonschema.NewCompiler()
	compiler.UseLoader(jsonschema.SchemeURLLoader{})
	if err := compiler.AddResource(location, document); err != nil {
		return nil, err
	}
	compiled, err := compiler.Compile(location)
	if err != nil {
		return nil, err
	}
	return &Schema{compiled}, nil
}

// Check returns a fault.Invalid that names each bad argument.
func (s *Schema) Check(arguments json.RawMessage) error {
	value, err := jsonschema.UnmarshalJSON(bytes.NewReader(arguments))
	if err != nil {
		return fault.New(fault.Invalid, "bad arguments: %v", err)
	}
	err = s.compiled.Validate(value)
	invalid, ok := errors.AsType[*jsonschema.ValidationError](err)
	if !ok {
		return err
	}
	problems := describe(invalid, message.NewPrinter(language.English))
	if problems == nil {
		return nil
	}
	slices.Sort(problems)
	if problems = slices.Compact(problems); len(problems) > maxProblems {
		problems = append(problems[:maxProblems], fmt.Sprintf("and %d more", len(problems)-maxProblems))
	}
	return fault.New(fault.Invalid, "bad arguments: %s", strings.Join(problems, "; "))
}

func describe(invalid *jsonschema.ValidationError, printer *message.Printer) (problems []string) {
	for _, cause := range invalid.Causes {
		problems = append(problems, describe(cause, printer)...)
	}
	// Older drafts assert formats, but servers are commonly laxer than that.
	if _, isFormat := invalid.ErrorKind.(*kind.Format); isFormat || len(invalid.Causes) > 0 {
		return problems
	}
	problem := invalid.ErrorKind.LocalizedString(printer)
	if len(invalid.InstanceLocation) > 0 {
		problem = strings.Join(invalid.InstanceLocation, ".") + ": " + problem
	}
	return []string{fmt.Sprintf("%.*s", maxProblemRunes, problem)}
}
