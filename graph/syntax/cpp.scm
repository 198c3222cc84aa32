(namespace_definition name: (_) @name) @space
(using_declaration "namespace" (_) @value) @import.path.all
(using_declaration (qualified_identifier) @value) @import.path
(namespace_alias_definition name: (_) @name (_) @value) @import.path

(function_definition declarator: (function_declarator declarator: (identifier) @_m parameters: (parameter_list . (_) @key @owner . (_) @name .))
  (#any-of? @_m "TEST" "TEST_F" "TEST_P" "TYPED_TEST")) @def.test
(class_specifier name: (_) @name body: (_) @body) @def.class
(base_class_clause [(type_identifier) (template_type) (qualified_identifier)] @base)
(alias_declaration name: (_) @name type: (_) @type) @def.type
(function_definition type: (_)? @type declarator: (reference_declarator (function_declarator declarator: (_) @name)) body: (_)? @body) @def.function @func
(field_declaration type: (_) @type declarator: [
  (function_declarator declarator: [(field_identifier) (operator_name)] @name)
  (pointer_declarator declarator: (function_declarator declarator: (field_identifier) @name))
  (reference_declarator (function_declarator declarator: (_) @name))]) @def.function @func
(field_declaration type: (_) @type declarator: (reference_declarator (field_identifier) @name)) @def.field
(lambda_expression body: (_) @body) @func
(optional_parameter_declaration type: (_) @type declarator: (_)? @name) @param.optional
(variadic_parameter_declaration) @param.rest
(parameter_list "..." @param.rest)
(type_parameter_declaration (type_identifier) @name) @typeparam
(template_declaration) @scope
(for_range_loop type: (_) @type declarator: (_) @name @var.each right: (_) @value) @scope
(qualified_identifier name: (_) @skip)

(call_expression function: [(template_function name: (_) @_f arguments: (template_argument_list . (_) @type))
  (qualified_identifier name: (template_function name: (_) @_f arguments: (template_argument_list . (_) @type)))]
  (#any-of? @_f "static_cast" "dynamic_cast" "reinterpret_cast" "const_cast")) @cast
(call_expression function: [(template_function name: (_) @_f arguments: (template_argument_list . (_) @of))
  (qualified_identifier name: (template_function name: (_) @_f arguments: (template_argument_list . (_) @of)))]
  (#any-of? @_f "make_unique" "make_shared")) @call.new
(new_expression type: (_) @of) @call.new
(declaration type: (_) @of declarator: (init_declarator value: (argument_list)) @call.new)
(declaration type: (_) @of declarator: (init_declarator declarator: (identifier) value: (initializer_list)) @call.new)
(init_declarator declarator: (identifier) value: (initializer_list (_) @arg))
(compound_literal_expression type: (_) @of) @call.new
(compound_literal_expression value: (initializer_list (_) @arg))
(this) @self
(null) @literal.null
[(qualified_identifier) (template_function)] @ref
