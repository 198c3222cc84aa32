package toolkit

import (
	"cmp"
	"encoding/json"
	"reflect"
	"strings"

	"github.com/quiver/quiver/internal/rpc"
)

// inputSchema is the part of JSON Schema that every agent accepts.
type inputSchema struct {
	Type        string          `json:"type,omitempty"`
	Description string          `json:"description,omitempty"`
	Enum        []string        `json:"enum,omitempty"`
	Minimum     json.Number     `json:"minimum,omitempty"`
	Maximum     json.Number     `json:"maximum,omitempty"`
	Items       *inputSchema    `json:"items,omitempty"`
	Properties  json.RawMessage `json:"properties,omitempty"`
	Required    []string        `json:"required,omitempty"`
	Additional  json.RawMessage `json:"additionalProperties,omitempty"`
}

// A schema has two readers. Agents get the smallest one that they all accept;
// the validator gets one that also refuses unknown arguments.
type reader bool

const (
	forAgents    reader = false
	forValidator reader = true
)

func schemaOf(t reflect.Type, tag reflect.StructTag, audience reader) *inputSchema {
	if t == reflect.TypeFor[json.RawMessage]() {
		if audience == forValidator {
			return &inputSchema{}
		}
		return &inputSchema{Type: cmp.Or(tag.Get("type"), "object")}
	}
	s := &inputSchema{}
	switch t.Kind() {
	case reflect.Pointer:
		return schemaOf(t.Elem(), tag, audience)
	case reflect.String:
		s.Type = "string"
		if values := tag.Get("enum"); values != "" {
			s.Enum = strings.Split(values, ",")
		}
	case reflect.Bool:
		s.Type = "boolean"
	case reflect.Int, reflect.Int64:
		s.Type, s.Minimum, s.Maximum = "integer", json.Number(tag.Get("min")), json.Number(tag.Get("max"))
	case reflect.Float64:
		s.Type, s.Minimum, s.Maximum = "number", json.Number(tag.Get("min")), json.Number(tag.Get("max"))
	case reflect.Slice:
		s.Type, s.Items = "array", schemaOf(t.Elem(), tag, audience)
	case reflect.Map:
		s.Type, s.Additional = "object", rpc.Encode(schemaOf(t.Elem(), tag, audience))
	case reflect.Struct:
		s = structSchema(t, audience)
	default:
		panic("toolkit: an input cannot hold a " + t.String())
	}
	return s
}

func structSchema(t reflect.Type, audience reader) *inputSchema {
	s := &inputSchema{Type: "object"}
	var properties rpc.Object
	for _, field := range reflect.VisibleFields(t) {
		name, options, _ := strings.Cut(field.Tag.Get("json"), ",")
		if name == "" || name == "-" {
			continue
		}
		property := schemaOf(field.Type, field.Tag, audience)
		property.Description = field.Tag.Get("desc")
		properties = append(properties, rpc.Member{Key: name, Value: rpc.Encode(property)})
		if !strings.Contains(options, "omit") {
			s.Required = append(s.Required, name)
		}
	}
	s.Properties = properties.JSON()
	if audience == forValidator {
		s.Additional = json.RawMessage("false")
	}
	return s
}
