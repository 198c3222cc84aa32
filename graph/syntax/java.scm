(package_declaration [(identifier) (scoped_identifier)] @name) @space.file
(import_declaration [(identifier) (scoped_identifier)] @value) @import.path
(scoped_identifier (identifier) @skip)

(class_declaration name: (_) @name body: (_) @body) @def.class
(record_declaration name: (_) @name body: (_) @body) @def.class
(record_declaration parameters: (formal_parameters (formal_parameter type: (_) @type name: (_) @name) @param.field))
(interface_declaration name: (_) @name body: (_) @body) @def.interface
(annotation_type_declaration name: (_) @name body: (_) @body) @def.interface
(enum_declaration name: (_) @name body: (_) @body) @def.enum
(enum_constant name: (_) @name) @def.constant
(object_creation_expression type: (_) @name (class_body) @def.impl)
(superclass (_) @base)
(super_interfaces (type_list (_) @base))
(extends_interfaces (type_list (_) @base))
(method_declaration type: (_) @type name: (_) @name body: (_)? @body) @def.method @func
(constructor_declaration name: (_) @name body: (_) @body) @def.constructor @func
(lambda_expression body: (_) @body) @func
[(marker_annotation) (annotation)] @attribute
(type_parameter (type_identifier) @name (type_bound . (_) @type)?) @typeparam

(formal_parameter type: (_) @type name: (_) @name) @param
(spread_parameter (_) @type . (variable_declarator name: (_) @name)) @param.rest
(lambda_expression parameters: (identifier) @name @param)
(inferred_parameters (identifier) @name @param)
(field_declaration type: (_) @type declarator: (variable_declarator name: (_) @name)) @var
(constant_declaration type: (_) @type declarator: (variable_declarator name: (_) @name)) @var
(local_variable_declaration type: (_) @type declarator: (variable_declarator name: (_) @name value: (_)? @value) @var.local)
(enhanced_for_statement type: (_) @type name: (_) @name @var.each value: (_) @value)
(resource type: (_) @type name: (_) @name value: (_) @value) @var.local
(catch_formal_parameter (catch_type) @type name: (_) @name) @var.local
(instanceof_expression right: (_) @type name: (_) @name @var.local)
[(block) (for_statement) (enhanced_for_statement) (catch_clause)] @scope

(method_invocation object: (_)? @of name: (_) @name) @call
(object_creation_expression type: (_) @of) @call.new
(explicit_constructor_invocation constructor: (_) @of) @call.new
(argument_list (_) @arg)
(field_access object: (_) @of field: (_) @name) @member
(method_reference . (_) @of (identifier) @name .) @member
(array_access array: (_) @of) @index
(cast_expression type: (_) @type) @cast
(parenthesized_expression (_) @of) @same
(ternary_expression consequence: (_) @of alternative: (_) @value) @either
(this) @self
(super) @super
(null_literal) @literal.null
(string_literal) @literal.String
(class_literal) @literal.Class
(character_literal) @literal.char
(decimal_integer_literal) @literal.int
(decimal_floating_point_literal) @literal.double
[(true) (false)] @literal.boolean
(identifier) @ref
[(type_identifier) (scoped_type_identifier)] @ref.type
