(namespace_declaration name: (_) @name) @space
(file_scoped_namespace_declaration name: (_) @name) @space.file
(using_directive name: (_) @name (_) @value) @import.path
(using_directive !name (_) @value) @import.path.all

(class_declaration name: (_) @name body: (_)? @body) @def.class
(record_declaration name: (_) @name body: (_)? @body) @def.class
(struct_declaration name: (_) @name body: (_)? @body) @def.struct
(interface_declaration name: (_) @name body: (_)? @body) @def.interface
(enum_declaration name: (_) @name body: (_)? @body) @def.enum
(enum_member_declaration name: (_) @name) @def.constant
(delegate_declaration name: (_) @name) @def.type
(base_list [(identifier) (qualified_name) (generic_name) (primary_constructor_base_type)] @base)
(method_declaration returns: (_) @type name: (_) @name body: (_)? @body) @def.method @func
(constructor_declaration name: (_) @name body: (_)? @body) @def.constructor @func
(local_function_statement type: (_) @type name: (_) @name body: (_)? @body) @def.function @func
(property_declaration type: (_) @type name: (_) @name) @def.field
(lambda_expression body: (_) @body) @func
[(anonymous_method_expression) (accessor_declaration) (operator_declaration)] @func
(attribute_list) @attribute
(type_parameter name: (_) @name) @typeparam

(class_declaration (parameter_list (parameter type: (_) @type name: (_) @name) @param.field))
(record_declaration (parameter_list (parameter type: (_) @type name: (_) @name) @param.field))
(parameter (modifier) @_m type: (_) @type name: (_) @name (#any-of? @_m "this")) @param.this
(parameter type: (_)? @type name: (_) @name) @param
(parameter_list type: (array_type type: (_) @type) name: (_) @name @param.rest)
(implicit_parameter) @name @param
(field_declaration (variable_declaration type: (_) @type (variable_declarator name: (_) @name))) @var
(variable_declaration type: (_) @type (variable_declarator name: (_) @name (_)? @value) @var.local)
(foreach_statement type: (_) @type left: (identifier) @name @var.each right: (_) @value)
(declaration_pattern type: (_) @type name: (_) @name) @var.local
(declaration_expression type: (_) @type name: (_) @name) @var.local
(catch_declaration type: (_) @type name: (_) @name) @var.local
[(block) (for_statement) (foreach_statement) (catch_clause)] @scope
(argument name: (_) @skip)
(qualified_name (identifier) @skip)
(generic_name (identifier) @skip)

(invocation_expression function: (_) @of) @call
(object_creation_expression type: (_) @of) @call.new
(variable_declaration type: (_) @of (variable_declarator (implicit_object_creation_expression) @call.new))
(constructor_initializer ["base" "this"] @of) @call.new
(argument_list (argument (_) @arg .))
(member_access_expression expression: _ @of name: (_) @name) @member
(conditional_access_expression condition: (_) @of (member_binding_expression name: (_) @name)) @member
(element_access_expression expression: (_) @of) @index
(cast_expression type: (_) @type) @cast
(as_expression right: (_) @type) @cast
(await_expression (_) @of) @await
(parenthesized_expression (_) @of) @same
(postfix_unary_expression (_) @of) @same
"this" @self
"base" @super
(null_literal) @literal.null
[(string_literal) (interpolated_string_expression) (verbatim_string_literal)] @literal.string
(integer_literal) @literal.int
(boolean_literal) @literal.bool
[(identifier) (generic_name) (qualified_name)] @ref
