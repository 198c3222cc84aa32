(abstract_class_declaration name: (_) @name body: (_) @body) @def.class
(interface_declaration name: (_) @name body: (_) @body) @def.interface
(enum_declaration name: (_) @name body: (_) @body) @def.enum
(type_alias_declaration name: (_) @name value: (_) @type) @def.type
(internal_module name: (_) @name body: (_) @body) @def.module
(extends_clause value: (_) @base)
(implements_clause (_) @base)
(extends_type_clause type: (_) @base)
(public_field_definition name: (_) @name type: (_)? @type value: (_)? @value) @def.field
(interface_body (property_signature name: (_) @name type: (_)? @type) @def.field)
(interface_body (method_signature name: (_) @name) @def.method)
(interface_body (call_signature) @def.method)
(class_body (method_signature name: (_) @name) @def.method)
(type_alias_declaration value: [
  (object_type (property_signature name: (_) @name type: (_)? @type) @def.field)
  (intersection_type (object_type (property_signature name: (_) @name type: (_)? @type) @def.field))])
(type_alias_declaration value: [
  (object_type [(method_signature name: (_) @name) (call_signature)] @def.method)
  (intersection_type (object_type (method_signature name: (_) @name) @def.method))])
(abstract_method_signature name: (_) @name return_type: (_)? @type) @def.method @func
(function_signature name: (_) @name return_type: (_)? @type) @def.function @func

(function_declaration return_type: (_)? @type body: (_) @body) @func
(generator_function_declaration return_type: (_)? @type body: (_) @body) @func
(function_expression return_type: (_)? @type body: (_) @body) @func
(generator_function body: (_) @body) @func
(method_definition return_type: (_)? @type body: (_) @body) @func
(arrow_function return_type: (_)? @type body: (_) @body @value) @func
(method_signature return_type: (_)? @type) @func
(call_signature return_type: (_)? @type) @func
(function_type return_type: (_) @type) @func
[(construct_signature) (constructor_type)] @func
(required_parameter pattern: (rest_pattern) @name type: (_)? @type) @param.rest
(required_parameter pattern: [(identifier) (object_pattern) (array_pattern)] @name type: (_)? @type) @param
(optional_parameter pattern: (_) @name type: (_)? @type) @param.optional
(required_parameter [(accessibility_modifier) "readonly"] pattern: (identifier) @name type: (_)? @type) @param.field
(optional_parameter [(accessibility_modifier) "readonly"] pattern: (identifier) @name type: (_)? @type) @param.field
(required_parameter pattern: (object_pattern (shorthand_property_identifier_pattern) @name @key @var.local) type: (_) @type)
(type_parameter name: (_) @name constraint: (_)? @type) @typeparam
(variable_declarator name: (identifier) @name type: (_)? @type value: (_)? @value) @var
(import_require_clause (identifier) @name source: (_) @module) @import
(export_statement "=" (identifier) @value) @import.whole.export

(as_expression . (_) @of (_)? @type) @cast
(satisfies_expression . (_) @of) @same
(non_null_expression (_) @of) @same
(nested_type_identifier module: (_) @of name: (_) @name) @member
(type_identifier) @ref.type
