(namespace_definition name: (_) @name body: (_)) @space
(namespace_definition name: (_) @name !body) @space.file
(namespace_use_clause) @value @import.path
(namespace_use_declaration (namespace_name) @value (namespace_use_group)) @import.path
(namespace_name (name) @skip)
(qualified_name (name) @skip)
(variable_name (name) @skip)
(argument name: (_) @skip)

(class_declaration name: (_) @name body: (_) @body) @def.class
(interface_declaration name: (_) @name body: (_) @body) @def.interface
(trait_declaration name: (_) @name body: (_) @body) @def.trait
(enum_declaration name: (_) @name body: (_) @body) @def.enum
(object_creation_expression [(base_clause (_) @name) (class_interface_clause . (_) @name)] (declaration_list) @def.impl)
(class_declaration [(base_clause (_) @base) (class_interface_clause (_) @base)])
(interface_declaration (base_clause (_) @base))
(enum_declaration (class_interface_clause (_) @base))
(use_declaration [(name) (qualified_name)] @base)
(const_element . (name) @name) @def.constant
(enum_case name: (_) @name) @def.constant
(property_declaration type: (_)? @type (property_element (variable_name) @name)) @def.field
(function_definition name: (_) @name return_type: (_)? @type body: (_) @body) @def.function @func
(method_declaration name: (_) @name return_type: (_)? @type body: (_)? @body) @def.method @func
(anonymous_function_creation_expression body: (_) @body) @func
(arrow_function body: (_) @value) @func
(attribute_group) @attribute
(return_statement (_) @return)

(simple_parameter type: (_)? @type name: (_) @name) @param
(variadic_parameter type: (_)? @type name: (_) @name) @param.rest
(property_promotion_parameter type: (_)? @type name: (_) @name) @param @param.field
(assignment_expression left: (variable_name) @name right: (_) @value) @var.local
(assignment_expression left: (member_access_expression object: (variable_name) @_this name: (name) @name) right: (_) @value (#any-of? @_this "$this")) @var.field
(foreach_statement . (_) @value . [(variable_name) @name @var.each (pair (variable_name) @name @var.each .)])
(catch_clause type: (_) @type name: (_) @name @var.local)

((variable_name) @self (#any-of? @self "$this"))
((relative_scope) @super (#any-of? @super "parent"))
(relative_scope) @self.type
(function_call_expression function: (_) @of) @call
(member_call_expression object: (_) @of name: (name) @name) @call
(nullsafe_member_call_expression object: (_) @of name: (name) @name) @call
(scoped_call_expression scope: (_) @of name: (name) @name) @call
(object_creation_expression . [(name) (qualified_name)] @of) @call.new
(member_access_expression object: (_) @of name: (name) @name) @member
(nullsafe_member_access_expression object: (_) @of name: (name) @name) @member
(scoped_property_access_expression scope: (_) @of name: (_) @name) @member
(class_constant_access_expression . (_) @of . (name) @name) @member
(subscript_expression . (_) @of) @index
(parenthesized_expression (_) @of) @same
(clone_expression (_) @of) @same
(binary_expression left: (_) @of operator: "??" right: (_) @value) @either
(null) @literal.null
[(name) (qualified_name) (variable_name)] @ref
