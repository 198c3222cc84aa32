(package_header (identifier) @name) @space.file
(import_header (identifier) @value (import_alias (_) @name)) @import.path
(import_header (identifier) @value (wildcard_import)) @import.path.all
(import_header (identifier) @value .) @import.path
(identifier (simple_identifier) @skip)

(class_declaration (type_identifier) @name [(class_body) (enum_class_body)]? @body) @def.class
(object_declaration (type_identifier) @name (class_body)? @body) @def.class
(object_literal . (delegation_specifier) @name (class_body) @def.impl)
(type_alias (type_identifier) @name (_) @type .) @def.type
(enum_entry (simple_identifier) @name) @def.constant
(class_declaration (delegation_specifier) @base)
(object_declaration (delegation_specifier) @base)
(function_declaration [(user_type) (nullable_type)] @owner . (simple_identifier) @name) @def.function
(function_declaration (simple_identifier) @name) @def.function
(function_declaration (function_value_parameters) . [(user_type) (nullable_type) (function_type)]? @type (function_body)? @body) @func
(function_body "=" (_) @return)
(secondary_constructor (function_value_parameters) @body) @def.constructor @func
(lambda_literal) @func.it
[(anonymous_function) (getter) (setter) (anonymous_initializer)] @func
(function_type (_) @type .) @func
(annotation) @attribute
(type_parameter (type_identifier) @name (user_type)? @type) @typeparam

(function_value_parameters (parameter_modifiers) @_m . (parameter (simple_identifier) @name (_) @type) @param.rest (#any-of? @_m "vararg"))
(parameter (simple_identifier) @name (_) @type) @param
(function_type_parameters [(user_type) (nullable_type)] @type @param)
(lambda_parameters (variable_declaration (simple_identifier) @name (_)? @type) @param)
(class_parameter (simple_identifier) @name . (_) @type) @param.field
(property_declaration (variable_declaration (simple_identifier) @name (_)? @type) . (_)? @value) @var
(for_statement (variable_declaration (simple_identifier) @name (_)? @type) @var.each . (_) @value)
(multi_variable_declaration (variable_declaration (simple_identifier) @name) @var.local)
(catch_block (simple_identifier) @name @var.local (user_type) @type)
[(control_structure_body) (for_statement) (catch_block)] @scope
(value_argument (simple_identifier) @skip . "=")

(call_expression . (call_expression (call_suffix (value_arguments))) @of (call_suffix . (annotated_lambda))) @call.more
(call_expression . (_) @of) @call
(constructor_invocation (user_type) @of) @call.new
(infix_expression . (_) @of . (simple_identifier) @name . (_) @arg) @call
(value_argument (_) @arg .)
(annotated_lambda (lambda_literal) @arg)
(navigation_expression . (_) @of (navigation_suffix (simple_identifier) @name)) @member
(callable_reference (type_identifier) @of (simple_identifier) @name) @member
(indexing_expression . (_) @of) @index
(as_expression (_) @type .) @cast
(postfix_expression . (_) @of) @same
(parenthesized_expression (_) @of) @same
(elvis_expression . (_) @of) @same
(this_expression) @self
(super_expression) @super
(string_literal) @literal.String
(integer_literal) @literal.Int
(long_literal) @literal.Long
(boolean_literal) @literal.Boolean
(simple_identifier) @ref
(type_identifier) @ref.type
