; What C and C++ share.
(preproc_include path: (_) @module) @import
(preproc_function_def name: (_) @name value: (_)? @body) @def.macro
(preproc_def name: (_) @name value: (_)) @def.constant
(struct_specifier name: (_) @name body: (_) @body) @def.struct
(union_specifier name: (_) @name body: (_) @body) @def.struct
(enum_specifier name: (_) @name body: (_) @body) @def.enum
(type_definition type: [(struct_specifier !name body: (_) @body) (union_specifier !name body: (_) @body)] declarator: (type_identifier) @name) @def.struct
(type_definition type: (_) @type declarator: [(type_identifier) @name (pointer_declarator declarator: (type_identifier) @name)
  (function_declarator declarator: (parenthesized_declarator (pointer_declarator declarator: (_) @name)))]) @def.type
(enumerator name: (_) @name) @def.constant
(function_definition type: (_)? @type declarator: [
  (function_declarator declarator: (_) @name)
  (pointer_declarator declarator: [(function_declarator declarator: (_) @name) (pointer_declarator declarator: (function_declarator declarator: (_) @name))])]
  body: (_)? @body) @def.function @func
(declaration type: (_)? @type declarator: [
  (function_declarator declarator: (identifier) @name)
  (pointer_declarator declarator: (function_declarator declarator: (identifier) @name))]) @def.function @func
(field_declaration type: (_) @type declarator: [
  (field_identifier) @name (array_declarator) @name (pointer_declarator declarator: [(field_identifier) (pointer_declarator) (array_declarator)] @name)
  (function_declarator declarator: (parenthesized_declarator) @name)]) @def.field
(parameter_declaration type: (_) @type declarator: (_)? @name) @param
(declaration type: (_) @type declarator: [
  (identifier) @name (array_declarator) @name (pointer_declarator declarator: [(identifier) (pointer_declarator) (array_declarator)] @name)
  (init_declarator declarator: (_) @name value: (_) @value)]) @var
[(compound_statement) (for_statement)] @scope

(call_expression function: (_) @of) @call
(argument_list (_) @arg)
(field_expression argument: (_) @of field: (_) @name) @member
(subscript_expression argument: (_) @of) @index
(cast_expression type: (_) @type) @cast
(pointer_expression argument: (_) @of) @same
(parenthesized_expression (_) @of) @same
(string_literal) @literal.char
(number_literal) @literal.int
(identifier) @ref
(type_identifier) @ref.type
