; What JavaScript and TypeScript share.
(call_expression
  function: [(identifier) @_f (member_expression object: (identifier) @_f) (call_expression function: (member_expression object: (identifier) @_f))]
  arguments: (arguments . [(string) (template_string)] @name [(arrow_function) (function_expression)])
  (#any-of? @_f "it" "test" "specify" "Deno")) @def.test
(call_expression
  function: [(identifier) @_f (member_expression object: (identifier) @_f) (call_expression function: (member_expression object: (identifier) @_f))]
  arguments: (arguments . (_) @name [(arrow_function) (function_expression)])
  (#any-of? @_f "describe" "suite" "context")) @def.suite

(class_declaration name: (_) @name body: (_) @body) @def.class
(variable_declarator name: (identifier) @name value: (class body: (_) @body)) @def.class
(export_statement value: (class !name body: (_) @body) @def.class)
(assignment_expression right: (class name: (_) @name body: (_) @body) @def.class)
(function_declaration name: (_) @name) @def.function
(generator_function_declaration name: (_) @name) @def.function
(function_expression name: (_) @name) @def.function
(export_statement value: [(arrow_function) (function_expression !name)] @def.function)
(method_definition name: (_) @name) @def.method
(pair key: [(property_identifier) (string)] @name value: [(arrow_function) (function_expression)] @value) @def.method
(program (expression_statement
  (assignment_expression left: (member_expression object: (_) @_exports property: (_) @name) right: [(arrow_function) (function_expression)] @value
    (#any-of? @_exports "exports" "module.exports")) @def.function) @export)
(program (expression_statement
  (assignment_expression left: (member_expression object: (_) @owner property: (_) @name) right: [(arrow_function) (function_expression)] @value) @def.method))
(program (expression_statement
  (assignment_expression left: (member_expression object: (_) @owner property: (_) @name) @def.field right: (assignment_expression left: (member_expression) @value right: (function_expression)))))
(program (expression_statement (assignment_expression left: (member_expression) right:
  (assignment_expression left: (member_expression object: (_) @owner property: (_) @name) right: (function_expression) @value) @def.method)))
(decorator) @attribute
(return_statement (_) @return)
(arrow_function parameter: (_) @name @param)

(variable_declarator name: (object_pattern (shorthand_property_identifier_pattern) @name @key @var) value: (_) @value)
(variable_declarator name: (object_pattern (pair_pattern key: (_) @key value: (identifier) @name) @var) value: (_) @value)
(for_in_statement left: (identifier) @name @var.each right: (_) @value)
(assignment_expression left: (identifier) @name right: (_) @value) @var.assign
(assignment_expression left: (member_expression object: (this) property: (_) @name) right: (_) @value) @var.field
(catch_clause parameter: (identifier) @name @var.local)
(array_pattern (identifier) @name @var.local)
(rest_pattern (identifier) @name @var.local)
(pair_pattern value: (identifier) @name) @var.local
(shorthand_property_identifier_pattern) @name @var.local
[(statement_block) (for_statement) (for_in_statement) (catch_clause)] @scope

(import_statement (import_clause (identifier) @name) source: (_) @module) @import.default
(import_statement (import_clause (namespace_import (identifier) @name)) source: (_) @module) @import
(import_statement (import_clause (named_imports (import_specifier name: (_) @key alias: (_)? @name))) source: (_) @module) @import
(import_statement . source: (_) @module) @import
(import_specifier (identifier) @skip)
(export_specifier (identifier) @skip)
(import_clause (identifier) @skip)
(export_statement declaration: (_)) @export
(export_statement "default" declaration: (_ name: (_) @name)) @import.default.export
(export_statement value: [(arrow_function) (function_expression !name) (class !name)]) @import.default.export
(export_statement value: [(identifier) (member_expression) (new_expression) (call_expression) (object)] @value) @import.default.export
(export_statement (export_clause (export_specifier name: (_) @key alias: (_)? @name)) source: (_)? @module) @import.export
(export_statement "*" source: (_) @module) @import.all.export
(export_statement (namespace_export (_) @name) source: (_) @module) @import.export
(assignment_expression left: (member_expression) @_target right: [(identifier) (function_expression) (new_expression) (call_expression) (member_expression) (object) (arrow_function)] @value
  (#any-of? @_target "module.exports")) @import.whole.export
(assignment_expression left: (member_expression) @_target right: (class name: (_) @name) (#any-of? @_target "module.exports")) @import.whole.export
(variable_declarator name: (identifier) @name value: (assignment_expression left: (_) @_target) (#any-of? @_target "exports" "module.exports")) @import.whole.export
(assignment_expression left: (member_expression object: (_) @_exports property: (_) @name) right: [(identifier) (member_expression) (call_expression)] @value
  (#any-of? @_exports "exports" "module.exports")) @import.export

(call_expression function: [(identifier) (import)] @_f arguments: (arguments . (string) @module) (#any-of? @_f "require" "import")) @require
(call_expression function: (_) @of) @call
(new_expression constructor: (_) @of) @call.new
(arguments (_) @arg)
(object) @object
(pair key: (property_identifier) @name value: [(identifier) (member_expression) (call_expression) (new_expression) (object) (arrow_function) (function_expression)] @value) @entry
(object [(shorthand_property_identifier) @name @value (method_definition name: (_) @name) @value (spread_element (_) @value)] @entry)
(member_expression object: (_) @of property: (_) @name) @member
(subscript_expression object: (_) @of) @index
(await_expression (_) @of) @await
(parenthesized_expression (_) @of) @same
(binary_expression left: (_) @of operator: ["||" "??"] right: (_) @value) @either
(ternary_expression consequence: (_) @of alternative: (_) @value) @either
(this) @self
(super) @super
[(null) (undefined)] @literal.null
[(string) (template_string) (array) (regex)] @literal.builtin
[(identifier) (shorthand_property_identifier)] @ref
